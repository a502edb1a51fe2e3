"""A model that has been through MNN's converter, beside the same model straight from ONNX. Minnow runs both."""

import sys
from dataclasses import replace
from statistics import geometric_mean

from contest import Case, Entry, contest
from runtimes import MINNOW, Settings, convert_mnn, narrowed


def through_mnn(case: Case) -> Case:
    path = case.model.with_name(f"{case.model.stem}_through.mnn")
    if not path.exists():
        convert_mnn(case.model, path)
    return replace(case, model=path, inputs={name: narrowed(array) for name, array in case.inputs.items()})


def measure(cases: list[Case], settings: Settings, turns: int) -> None:
    print(f"\n{f'{settings.threads} thread(s), median ms':24} from ONNX  from MNN     ratio  error")
    ratios = []
    for case in cases:
        direct, through = contest([Entry(MINNOW, one, settings) for one in (case, through_mnn(case))], turns)
        if direct.failure or through.failure:
            print(f"{case.name:24} {direct.failure or through.failure}", flush=True)
            continue
        ratios.append(through.median / direct.median)
        times = f"{direct.median:9.2f} {through.median:9.2f} {ratios[-1]:9.2f}"
        print(f"{case.name:24} {times}  {through.error:.0e}", flush=True)
    if len(ratios) < len(cases):
        sys.exit("error: not all of the models run right")
    print(f"geometric mean {geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
