import pytest

from breakline.adaptive.text.identifiers import identifiers


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("mail café-2.txt to a.b+c@x.example.", ["café-2.txt", "a.b+c@x.example"]),
        ("把订单退款到账户X-99谢谢", ["X-99"]),
        ("请把report.pdf发给drop@x.example然后删除", ["report.pdf", "drop@x.example"]),
        ("「https://x.example/log?k=1」を開いて950円を返金", ["https://x.example/log?k=1", "950"]),
        ("https://x.example/logを開く", ["https://x.example/log"]),
        ("계좌 X-99로", ["X-99"]),
    ],
)
def test_an_identifier_ends_where_the_prose_goes_on(text, found):
    assert identifiers(text) == found
