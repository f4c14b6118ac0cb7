"""spec.requirements, installed by real pip from an index on loopback."""

import importlib
import ssl
import sys
from pathlib import Path

import pytest

from headrace._errors import CredentialMissingError, InvalidSpecError
from headrace._instance.packages.installer import Installer
from headrace._instance.packages.pip import RequirementsFailedError
from headrace.model.manifest import parse_app
from headrace.model.packages import PACKAGES_DIR_VARIABLE, PINS_FILE_VARIABLE
from tests.harness.certificates import Authority
from tests.harness.package_index import package_index
from tests.harness.waiting import wait_for
from tests.samples import manifest
from tests.unit.embedded import pairs, run_records

COPY = [{"stream": {"topic": "in"}}, {"to": {"topic": "out"}}]
PASSWORD = "s3cret:/@ %"
LOGIN = {"username": "app", "password": {"env": "INDEX_PASSWORD"}}


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("INDEX_PASSWORD", PASSWORD)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield
    for name in ("tide", "moon"):
        sys.modules.pop(name, None)


@pytest.fixture
def index():
    with package_index(f"app:{PASSWORD}") as index:
        index.publish("moon", "1.0")
        index.publish("tide", "1.0", "moon", "msgspec", code="import moon")
        yield index


def installer(index, state_dir, *requirements, **settings):
    fields = {"requirements": [*requirements], "packageIndex": {"url": index.url, **LOGIN, **settings}}
    return Installer(parse_app(manifest(COPY, **fields)).spec, state_dir)


def installed(state_dir):
    return sorted(each.stem for each in state_dir.glob(".packages/*/*.dist-info"))


def failure_of(installer):
    with pytest.raises(RequirementsFailedError) as failure:
        installer.install()
    assert not installer.is_done
    return str(failure.value)


def test_the_apps_code_imports_them_and_a_second_run_needs_no_index(index, tmp_path, monkeypatch):
    monkeypatch.setenv(PACKAGES_DIR_VARIABLE, str(tmp_path / ".packages"))
    topology = [COPY[0], {"mapValues": "tide.VERSION + '/' + tide.moon.VERSION"}, COPY[1]]
    spec = {"code": "import tide", "requirements": ["tide>=1"], "packageIndex": {"url": index.url, **LOGIN}}
    assert pairs(run_records(topology, [("k", 1)], **spec)) == [("k", "1.0/1.0")]
    assert installed(tmp_path) == ["moon-1.0", "tide-1.0"]

    index.publish("tide", "2.0")
    index.requests.clear()
    del sys.modules["tide"]
    assert (pairs(run_records(topology, [("k", 1)], **spec)), index.requests) == ([("k", "1.0/1.0")], [])


def test_an_instance_that_is_told_the_first_ones_versions_gets_no_newer(index, tmp_path, monkeypatch):
    (pins_file := tmp_path / "pins").touch()
    monkeypatch.setenv(PINS_FILE_VARIABLE, str(pins_file))
    (of_an_old_revision := tmp_path / "first/.packages/old").mkdir(parents=True)
    first = installer(index, tmp_path / "first", "tide")
    first.start()
    pins = wait_for("a proposal", lambda: first.proposal)
    assert (pins, first.is_done) == ('["moon==1.0", "tide==1.0"]', False)

    for name in ("tide", "moon"):
        index.publish(name, "2.0")
    (draft := tmp_path / "draft").write_text(pins)
    draft.replace(pins_file)
    installer(index, tmp_path / "second", "tide").install()
    wait_for("the first to install", lambda: first.is_done)
    assert installed(tmp_path / "first") == installed(tmp_path / "second") == ["moon-1.0", "tide-1.0"]
    assert (first.proposal, of_an_old_revision.exists()) == (None, False)


@pytest.mark.long
def test_a_missing_package_is_named_and_tried_again(index, tmp_path):
    subject = installer(index, tmp_path, "moon>=2")
    subject.start()
    problem = wait_for("a problem", lambda: subject.problem)
    index.publish("moon", "2.0")
    wait_for("the next try", lambda: subject.is_done)
    assert problem.reason == "RequirementsFailed"
    assert "(from versions: 1.0) No matching distribution found for moon>=2" in problem.message
    assert (subject.problem, importlib.import_module("moon").VERSION) == (None, "2.0")


def test_a_refused_login_is_the_cause_and_the_password_is_nowhere(index, tmp_path, caplog, capfd):
    index.login = "app:another"
    subject = installer(index, tmp_path, "tide")
    subject.start()
    logged = wait_for("the failure in the log", lambda: caplog.text)
    subject.is_done = True
    assert subject.problem.reason == "RequirementsFailed" and subject.problem.message in logged
    assert f"{index.url}/tide/ cannot be read: 401" in logged
    files = "".join(each.read_text() for each in tmp_path.rglob("*") if each.is_file())
    assert "s3cret" not in logged + "".join(capfd.readouterr()) + files


def test_a_password_that_is_missing_is_named(index, tmp_path, monkeypatch):
    monkeypatch.delenv("INDEX_PASSWORD")
    with pytest.raises(CredentialMissingError, match="INDEX_PASSWORD"):
        installer(index, tmp_path, "tide").install()


@pytest.mark.long
def test_headraces_own_dependencies_keep_their_versions(index, tmp_path):
    index.publish("msgspec", "0.1")
    index.publish("moon", "2.0", "msgspec<0.2")
    message = failure_of(installer(index, tmp_path, "moon==2.0"))
    assert "moon 2.0 depends on msgspec<0.2" in message and "keep their versions" in message


@pytest.mark.long
def test_a_private_authority_is_trusted_only_if_it_is_given(tmp_path):
    authority = Authority("index")
    (tmp_path / "ca").write_text(authority.certificate)
    (tmp_path / "server").write_text("".join(authority.issue("server")))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "server")
    with package_index(f"app:{PASSWORD}", tls=tls) as index:
        index.publish("moon", "1.0")
        message = failure_of(installer(index, tmp_path, "moon"))
        assert "CERTIFICATE_VERIFY_FAILED" in message and "s3cret" not in message
        installer(index, tmp_path, "moon", ca={"file": str(tmp_path / "ca")}).install()
    assert Path(importlib.import_module("moon").__file__).is_relative_to(tmp_path)


@pytest.mark.long
def test_no_other_source_in_pips_settings_answers_in_place_of_the_index(index, tmp_path, monkeypatch):
    with package_index() as other:
        other.publish("moon", "9.0")
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", other.url)
        monkeypatch.setenv("PIP_FIND_LINKS", f"{other.url}/moon/")
        installer(index, tmp_path, "moon").install()
    assert (installed(tmp_path), other.requests) == (["moon-1.0"], [])


@pytest.mark.long
def test_a_wheel_by_its_address_is_pinned_to_its_content(index, tmp_path):
    index.login = None
    wheel = index.url.replace("simple", "files/moon-1.0-py3-none-any.whl")
    installer(index, tmp_path, f"moon @ {wheel}").install()
    assert installed(tmp_path) == ["moon-1.0"]
    [kept] = tmp_path.glob(".packages/*.json")
    assert f"moon @ {wheel}#sha256=" in kept.read_text()


@pytest.mark.parametrize(
    "text",
    [
        "tide",
        "Tide_2.x[fast, s3] >= 1.0, != 1.5.*, <2",
        "tide==1.0+cpu; python_version >= '3.11' and sys_platform != \"win32\"",
        "tide @ https://files.example/tide-1.0-py3-none-any.whl#sha256=00 ; os_name == 'posix'",
        "tide @ git+ssh://git@code.example/tide.git@v1",
    ],
)
def test_a_requirement_is_as_pip_takes_it(text):
    assert parse_app(manifest(COPY, requirements=[text])).spec.requirements == [text]


@pytest.mark.parametrize(
    "text",
    [
        *("", " ", "--index-url=https://index.example", "-r other.txt", "-e .", "./tide", "tide moon"),
        *("tide --index-url https://index.example", "tide==1 --pre", "tide\n--pre", "tide=1", "vendor/tide"),
        "tide @ https://app:s3cret@files.example/tide.whl",
        "tide @ git+https://s3cret@code.example/tide.git",
    ],
)
def test_any_other_text_is_refused(text):
    with pytest.raises(InvalidSpecError, match=r"requirements.*(no options of pip|no password)") as refusal:
        parse_app(manifest(COPY, requirements=[text]))
    assert "s3cret" not in str(refusal.value)
