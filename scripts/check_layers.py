"""Fails if a folder of src/ includes one that its folder() line in CMakeLists.txt does not name."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> int:
    lines = re.findall(r"^folder\((\w+)([^)]*)\)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE)
    allowed = {name: {name, "model", *uses.split()} for name, uses in lines}
    breaches = [
        f"{file.relative_to(ROOT)} may not include {used}/"
        for file in sorted((ROOT / "src").glob("*/*"))
        for used in re.findall(r'^#include "(\w+)/', file.read_text(), re.MULTILINE)
        if used not in allowed[file.parent.name]
    ]
    print("\n".join(breaches) or f"Layers: {len(allowed)} folders keep to their includes.")
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main())
