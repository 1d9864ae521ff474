import json
import subprocess
import sys

from tests.cli import ROOT


def test_bfloat16_needs_neither_torch_nor_tensorflow(tmp_path):
    header = json.dumps({"x": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}}).encode()
    content = len(header).to_bytes(8, "little") + header + bytes.fromhex("c03f 00c0")
    (tmp_path / "model.safetensors").write_bytes(content)
    script = (
        "import sys; from models.weights.pretrained import load_weights;"
        "print(load_weights(sys.argv[1], {'x': (2,)}).values['x'].tolist(),"
        "{'torch', 'tensorflow'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, str(tmp_path)], cwd=ROOT)
    assert printed.strip() == b"[1.5, -2.0] set()"
