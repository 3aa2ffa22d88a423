"""A checker that comes as a ready ONNX file."""

import json

import onnx
import onnx.parser
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from cragline import Models
from cragline.core.errors import ModelLoadError

#: Says "entailment" if the text has the token 4, which is "yes".
GRAPH = """<ir_version: 8, opset_import: ["": 17]>
checker (int64[1, n] input_ids, int64[1, n] attention_mask) => (float[1, 2] logits)
<float[1, 2] slope = {0, 10}, float[1, 2] offset = {0, -35}> {
    read = Mul(input_ids, attention_mask)
    values = Cast<to = 1>(read)
    highest = ReduceMax<axes = [1]>(values)
    scaled = Mul(highest, slope)
    logits = Add(scaled, offset)
}"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CRAGLINE_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "checker"
    (folder / "onnx").mkdir(parents=True)
    onnx.save(onnx.parser.parse_model(GRAPH), folder / "onnx" / "model.onnx")
    tokenizer = Tokenizer(models.WordLevel({"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "no": 3, "yes": 4}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps({"id2label": {"0": "neutral", "1": "entailment"}}))
    return folder


def test_a_folder_with_an_onnx_file_checks_drafts(folder):
    views = Models(checker=folder).draft_checker.entail([("it is", "yes"), ("it is", "no")])
    assert [round(view.entails) for view in views] == [1, 0]


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("onnx/model.onnx", "not a graph", "does not run"),
        ("config.json", "{}", "'entailment'"),
        ("config.json", '{"id2label": {"0": "entailment"}}', "one score for each"),
    ],
)
def test_a_folder_that_cannot_serve_says_why(folder, file, content, cause):
    (folder / file).write_text(content)
    with pytest.raises(ModelLoadError, match=cause):
        Models(checker=folder).checker.warm()
