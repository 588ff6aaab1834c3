"""usage: transformers_greedy.py FOLDER_OF_FLAC THREADS {float32,bfloat16,onnxruntime}"""

import io
import json
import os
import sys
import time
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import soundfile
import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

NAME = "facebook/wav2vec2-base-960h"
threads, runtime = int(sys.argv[2]), sys.argv[3]
torch.set_num_threads(threads)
model, processor = Wav2Vec2ForCTC.from_pretrained(NAME).eval(), Wav2Vec2Processor.from_pretrained(NAME)


def in_pytorch():
    model.to(getattr(torch, runtime))
    return lambda samples: model(samples.to(model.dtype)).logits


def in_onnxruntime():
    import onnxruntime

    file, options = io.BytesIO(), onnxruntime.SessionOptions()
    axes = {"samples": {1: "length"}}
    torch.onnx.export(model, torch.zeros(1, 16000), file, input_names=["samples"], dynamic_axes=axes, dynamo=False)
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    return lambda samples: session.run(None, {"samples": samples.numpy()})[0]


forward = in_onnxruntime() if runtime == "onnxruntime" else in_pytorch()


@torch.inference_mode()
def transcribe(path):
    inputs = processor(soundfile.read(path, dtype="float32")[0], sampling_rate=16000, return_tensors="pt")
    return processor.batch_decode(forward(inputs.input_values).argmax(-1))[0]


files = sorted(Path(sys.argv[1]).glob("*.flac"))
transcribe(files[0])
began = time.perf_counter()
texts = {path.stem: transcribe(path) for path in files}
json.dump({"seconds": time.perf_counter() - began, "texts": texts}, sys.stdout)
