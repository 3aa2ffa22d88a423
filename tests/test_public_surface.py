import subprocess
import sys

import cragline


def test_the_public_names_are_these():
    assert " ".join(cragline.__all__) == (
        "Agent Answer Budget Cap ChatModel Citation Config CraglineError Document Knowledge Models Passage Price "
        "Principal Refused Retriever Settings Trace UsageError replay tool"
    )
    assert all(getattr(cragline, name).__name__ == name for name in cragline.__all__)


def test_the_help_imports_no_heavy_library():
    script = "import sys, cragline.cli as cli; cli.application(); print(*sys.modules)"

    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert not {"langgraph", "langchain_core", "onnxruntime", "sqlalchemy", "numpy", "qdrant_client"} & set(loaded)
