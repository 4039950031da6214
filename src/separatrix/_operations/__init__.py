"""Operations on fitted models."""
