import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shelf(tmp_path_factory):
    """Folders of models that many tests share, each built for arm64 and x86-64."""
    from support import zoo

    folder = tmp_path_factory.mktemp("shelf")
    models = {
        "classifier": zoo.classifier(),
        "dynamic": zoo.classifier("batch"),
        "head": zoo.dense(6, 3, seed=2, name="features"),
        "dynamic_head": zoo.dense(6, 3, batch="rows", seed=2, name="features"),
        "threaded": zoo.threaded(),
        "picky": zoo.picky(),
    }
    for name, module in models.items():
        zoo.export_both(module, folder, name)
    return folder
