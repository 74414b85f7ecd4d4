import argparse
import sys

import onnx

from .check import TOLERANCES, NoJudgeError, check, generate


def main():
    parser = argparse.ArgumentParser(
        "python -m random_graphs", description="Compares Conrod with ONNX Runtime on random graphs."
    )
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", default="fp32", choices=TOLERANCES)
    parser.add_argument("--save", metavar="FILE", help="keep the current model, to study a crash")
    arguments = parser.parse_args()

    wrong = unjudged = 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        if arguments.save:
            graph, outputs = generate(seed)
            model = graph.model(outputs)
            model.doc_string = f"seed {seed}"
            onnx.save(model, arguments.save)
        try:
            if fault := check(seed, arguments.device, arguments.precision):
                wrong += 1
                print(fault, flush=True)
        except NoJudgeError as error:
            unjudged += 1
            print(f"seed {seed}: ONNX Runtime refuses it: {error}", file=sys.stderr)
    right = arguments.count - wrong - unjudged
    print(f"{right} right, {wrong} wrong, {unjudged} refused by ONNX Runtime")
    return int(wrong > 0)


sys.exit(main())
