"""The deployment's files, read by Compose and ShellCheck themselves."""

import re
import stat
import tomllib
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.deploy.checkout import Checkout
from tests.support.requirements import REPOSITORY, require_program

SLURM = ("--slurm", "127.0.0.1")
SERVICES = {"postgres", "redis", "api", "eval", "scheduler", "worker", "perception", "proxy"}


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def published(services):
    return {
        name: [port["host_ip"] for port in service["ports"]]
        for name, service in services.items()
        if "ports" in service
    }


@pytest.mark.parametrize("profile", ["gpu", "cpu"])
def test_every_service_is_checked_and_restarted_and_all_agree_on_the_models(checkout, profile):
    services = checkout.configure(*["--cpu"] * (profile == "cpu")).project()["services"]
    assert set(services) == SERVICES
    assert all(each["healthcheck"]["test"] and each["restart"] for each in services.values())
    assert published(services) == {"proxy": ["127.0.0.1"]}
    stages = re.findall(r" AS (\S+)", (REPOSITORY / "deploy" / "Dockerfile").read_text())
    for ours in (each for each in services.values() if "build" in each):
        assert ours["environment"]["GROUNDQA_PROFILE"] == profile
        assert ours["build"]["target"] in stages
    assert services["perception"]["build"]["target"] == f"perception-{profile}"
    assert ("deploy" in services["perception"]) == (profile == "gpu")


@pytest.mark.parametrize("password", ["POSTGRES_PASSWORD", "REDIS_PASSWORD"])
def test_no_password_has_a_default(checkout, password):
    checkout.configure().set(**{password: ""})
    result = checkout.compose_config()
    assert result.returncode != 0
    assert f"{password} is missing a value: run deploy/configure" in result.stderr


def test_passwords_are_new_private_never_replaced_and_kept_from_the_models(checkout):
    env_file = checkout.configure().root / ".env"
    content = env_file.read_text()
    passwords = set(re.findall(r"_PASSWORD='([0-9a-f]{48})'", content))
    assert len(passwords) == 2
    assert stat.S_IMODE(env_file.stat().st_mode) == 0o600
    again = checkout.run("deploy/configure", checkout.state, checkout.recordings)
    assert (again.returncode, env_file.read_text()) == (2, content)
    for service in checkout.project()["services"].values():
        assert not any(password in str(service["command"]) for password in passwords)
    perception = checkout.project()["services"]["perception"]
    assert not any(password in str(perception) for password in passwords)


def test_settings_and_keys_reach_the_services(checkout):
    checkout.configure().set(GROUNDQA_MAX_UPLOAD_MB=5, LAB_KEY="a $b", GROUNDQA_VERIFIER="c@d")
    services = checkout.project()["services"]
    assert services["api"]["environment"]["GROUNDQA_MAX_UPLOAD_MB"] == "5"
    assert services["worker"]["environment"]["LAB_KEY"] == "a $$b"  # Compose's way to print a $
    assert services["perception"]["environment"]["GROUNDQA_VERIFIER"] == "c@d"


def test_a_labs_own_models_reach_the_perception_server(checkout):
    checkout.configure().add_compose_file("deploy/own-models.yml")
    checkout.set(PLUGINS="lab-detector==1.0", GROUNDQA_DEVICE="cuda")
    server = checkout.project()["services"]["perception"]
    mounts = {mount["target"]: mount["source"] for mount in server["volumes"]}
    inside = f"{server['environment']['GROUNDQA_HOME']}/perception.toml"
    assert mounts[inside] == str(checkout.state / "perception.toml")
    assert server["build"]["args"]["PLUGINS"] == "lab-detector==1.0"
    assert server["environment"]["GROUNDQA_DEVICE"] == "cuda"


@pytest.mark.parametrize(("flags", "profile"), [((), "gpu"), (("--cpu",), "cpu")])
def test_a_slurm_head_runs_no_models_and_opens_the_database_and_broker(checkout, flags, profile):
    services = checkout.configure(*SLURM, "--head", *flags).project()["services"]
    assert set(services) == SERVICES - {"worker", "perception"}
    assert published(services) == {name: ["127.0.0.1"] for name in ("postgres", "redis", "proxy")}
    assert services["api"]["environment"]["GROUNDQA_TRITON_URL"] == ""
    assert services["api"]["environment"]["GROUNDQA_PROFILE"] == profile


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give a state folder"),
        (["state", "nowhere"], "is not a folder"),
        (["deploy/state", "deploy"], "inside the recordings"),
        (["a:b", "deploy"], "holds a colon"),
        (["it's", "deploy"], "holds a colon"),
        (["--head", "state", "deploy"], "needs --slurm"),
        (["--slurm", "state", "deploy"], "IPv4"),
        (["--gpu", "state", "deploy"], "unknown option"),
    ],
)
def test_configure_names_what_is_wrong_and_writes_nothing(checkout, arguments, cause):
    result = checkout.run("deploy/configure", *arguments)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert cause in result.stderr
    assert not (checkout.root / ".env").exists()


def test_the_build_context_holds_what_the_wheel_and_the_images_need():
    lines = (REPOSITORY / ".dockerignore").read_text().splitlines()
    let_in = tuple(line[1:] for line in lines if line.startswith("!"))
    pyproject = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    dockerfile = (REPOSITORY / "deploy" / "Dockerfile").read_text()
    needed = [
        "pyproject.toml",
        pyproject["project"]["readme"],
        *pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"],
        *re.findall(r"^COPY .*(deploy/\S+)", dockerfile, re.MULTILINE),
    ]
    assert [path for path in needed if not path.startswith(let_in)] == []
    extras = ",".join(re.findall(r"(?:EXTRAS=|whl\)\[)([a-z,]+)", dockerfile)).split(",")
    assert set(extras) <= set(pyproject["project"]["optional-dependencies"])


def test_the_wheel_holds_every_file_of_its_packages(tmp_path):
    """The other tests run on the checkout, where a template left out of it is still found."""
    builder = WheelBuilder(str(REPOSITORY))
    [wheel] = builder.build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as packed:
        names = {name for name in packed.namelist() if ".dist-info/" not in name}
    packages = [*REPOSITORY.glob("src/groundqa*/"), *REPOSITORY.glob("services/*/groundqa*/")]
    assert names == {
        file.relative_to(package.parent).as_posix()
        for package in packages
        for file in package.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }


def test_the_scripts_pass_shellcheck(checkout):
    scripts = ["deploy/configure", *(checkout.root / "deploy" / "slurm").glob("*.s*")]
    result = checkout.run(require_program("shellcheck"), "--external-sources", *scripts)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("job", "settings", "cause"),
    [
        (["worker.sbatch"], {}, "GROUNDQA_TRITON_URL"),
        (["worker.sbatch"], {"CLUSTER_ADDRESS": ""}, "set CLUSTER_ADDRESS"),
        (["perception.sbatch"], {"STATE_FOLDER": "/no/such/mount"}, "mount it at the same path"),
        (["perception.sbatch", "8001"], {}, "HOST:PORT"),
        (["perception.sbatch"], {"GROUNDQA_PRECISION": "int4"}, "did not start"),
    ],
)
def test_a_slurm_job_that_cannot_work_ends_and_says_why(checkout, job, settings, cause):
    checkout.configure(*SLURM).set(**settings)
    result = checkout.run(f"deploy/slurm/{job[0]}", *job[1:])
    assert result.returncode == 2
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["node:8001"], "leave out HOST:PORT"), ([], "models do not work")]
)
def test_a_job_without_triton_takes_no_frames_unless_its_models_work(checkout, arguments, cause):
    checkout.configure(*SLURM).hide_triton()
    checkout.set(GROUNDQA_DEVICE="cuda", GROUNDQA_PRECISION="int8")
    result = checkout.run("deploy/slurm/perception.sbatch", *arguments)
    assert result.returncode == 2
    assert cause in result.stderr
