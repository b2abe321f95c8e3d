"""Draw the manual's figures again, from the shipped studies: python docs/figures/redraw.py [STUDY...]"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from distlangevin.comm.local import mpirun_command

SCALE = 0.6  # with 256 colours, this keeps each file under 100 kB
SWEEPS = (4, "messages-vs-gap"), (4, "budget"), (1, "kuramoto"), (1, "desai-zwanzig")
STUDIES = [(2, "compare", "demo"), *((ranks, "sweep", name) for ranks, name in SWEEPS), (2, "reproduce")]


def keep(figure: Path, name: str) -> None:
    image = Image.open(figure).convert("RGB")
    image = image.resize((int(image.width * SCALE), int(image.height * SCALE)), Image.Resampling.LANCZOS)
    image.quantize(method=Image.Quantize.FASTOCTREE).save(Path(__file__).with_name(f"{name}.png"), optimize=True)


for ranks, *words in STUDIES:
    if sys.argv[1:] and words[-1] not in sys.argv[1:]:
        continue
    with TemporaryDirectory() as folder:
        subprocess.run([*mpirun_command(ranks), sys.executable, "-m", "distlangevin", *words, "-o", folder], check=True)
        for figure in Path(folder).glob("*.png"):
            keep(figure, words[1] if figure.stem == words[0] else f"paper-{figure.stem.removeprefix('paper-')}")
