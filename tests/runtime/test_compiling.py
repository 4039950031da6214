import numba

from separatrix._runtime.compiling import on_compiling


def test_only_the_first_compilation_is_told():
    told = []
    double, halve = numba.njit(lambda x: 2 * x), numba.njit(lambda x: x / 2)
    with on_compiling(lambda: told.append("first")):
        assert halve(double(1)) == 1
    with on_compiling(lambda: told.append("again")):
        assert double(2) == 4
    assert told == ["first"]
