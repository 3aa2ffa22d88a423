import zipfile

from hatchling.build import build_wheel

from tests.docs.pages import ROOT


def test_the_wheel_holds_every_file_of_the_package_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    files = (path for path in (ROOT / "cragline").rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    needed = {path.relative_to(ROOT).as_posix() for path in files if not path.name.startswith(".")}

    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}

    assert held == needed
    assert {"cragline/py.typed", "cragline/serve/page/index.html", "cragline/traces/viewer/style.css"} <= held
