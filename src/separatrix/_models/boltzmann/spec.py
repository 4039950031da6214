"""The `ModelSpec` of the three Boltzmann machines."""

from separatrix._models.spec import ModelSpec

SPECS = [
    ModelSpec(
        name="BernoulliRBM",
        package=__package__,
        estimator="rbm:BernoulliRBM",
        model="model:RBMModel",
        verifier="verify:verify_boltzmann",
        graph="graph:rbm_graph",
        variants={
            "rbm": {"n_components": 4, "n_iter": 2},
            "rbm-exact": {"n_components": 2, "n_iter": 5, "method": "exact"},
        },
    ),
    ModelSpec(
        name="RBMClassifier",
        package=__package__,
        estimator="classifiers:RBMClassifier",
        model="model:RBMClassifierModel",
        verifier="verify:verify_boltzmann",
        graph="graph:rbm_classifier_graph",
        task="classification",
        option="rbm",
        title="Restricted Boltzmann machine",
        search="search:RBM_SPACE",
        variants={
            "rbm-classifier": {"n_components": 16, "n_iter": 20, "learning_rate": 0.2},
            "rbm-classifier-exact": {"n_components": 3, "n_iter": 20, "method": "exact"},
        },
    ),
    ModelSpec(
        name="BoltzmannClassifier",
        package=__package__,
        estimator="classifiers:BoltzmannClassifier",
        model="model:BoltzmannClassifierModel",
        verifier="verify:verify_boltzmann",
        graph="graph:boltzmann_graph",
        task="classification",
        option="boltzmann",
        title="Boltzmann machine",
        search="search:BOLTZMANN_SPACE",
        variants={"boltzmann": {"n_components": 2, "n_iter": 20, "learning_rate": 0.2}},
    ),
]
