import pytest

from cragline.text.language import is_english

ENGLISH = ["", "ERR_4471", "v2.3.1 die cast MIT licence", "Los Angeles office", "café résumé", "α-synuclein β", "12,5"]
ENGLISH += ["Who wrote Das Lied von der Erde and when?", "What does 退款 mean in the form?", "Les Paul serial number"]
OTHER = ["Wie lange dauert eine Rückerstattung?", "Wer gewann Super Bowl 50?", "退款需要多久？", "ERR_4471 是什么意思"]
OTHER += ["¿Cuánto tarda un reembolso?", "Le bureau est fermé dans la nuit.", "Когда открывается офис?"]


@pytest.mark.parametrize("text", ENGLISH + OTHER)
def test_only_evidence_of_another_language_counts_against_english(text):
    assert is_english(text) == (text in ENGLISH)
