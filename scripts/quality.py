"""Print the table of restoration quality: ``python scripts/quality.py [SECTION ...]``.

Unless a row says otherwise, `gr.restore` gets no options, while each peer is tuned against the
clean image or given the true noise. Sections on public data sets need them in ``--data``.
"""

import argparse
from functools import partial
from pathlib import Path

import quality_automatic as automatic
import quality_models as models
from quality_calibration import measure_calibration
from quality_common import ROOT

BUILT_IN_SECTIONS = {
    "binary": automatic.measure_binary_images,
    "blur": models.measure_deblurring,
    "line_process": models.measure_line_process,
    "annealing": models.measure_annealing,
}
DATA_SECTIONS = {
    "camera": automatic.measure_camera_noise,
    "photographs": automatic.measure_gaussian_noise,
    "impulses": automatic.measure_impulse_noise,
    "coursework": automatic.measure_coursework,
    "middlebury": models.measure_middlebury,
}


def main() -> None:
    names = [*BUILT_IN_SECTIONS, "clean", "calibration", *DATA_SECTIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=names, help="default: all")
    parser.add_argument(
        "--data", type=Path, default=ROOT.parent / "shared" / "data", help="data sets' directory"
    )
    parser.add_argument("-o", "--output", type=Path, help="write the calibration plot to this file")
    arguments = parser.parse_args()
    sections = BUILT_IN_SECTIONS | {
        "clean": partial(automatic.measure_clean_images, arguments.data),
        "calibration": partial(measure_calibration, arguments.output),
        **{name: partial(measure, arguments.data) for name, measure in DATA_SECTIONS.items()},
    }
    print("| case | unit | gemanrestore | tuned peer |\n| --- | --- | --- | --- |")
    for name in arguments.sections or names:
        if name in DATA_SECTIONS and not arguments.data.is_dir():
            print(f"| {name}: skipped, as there is no directory {arguments.data} | | | |")
            continue
        for row in sections[name]():
            print(row, flush=True)


if __name__ == "__main__":
    main()
