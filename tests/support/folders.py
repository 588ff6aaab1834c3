"""Small model folders and score matrices."""

import io
import json

import numpy as np

LETTERS = ["<pad>", "|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ'"]
TOY_WORDS = "a the cat cap cab hat in sat turn right left".split()  # noqa: SIM905


def write_model(folder, files, **settings):
    """Dicts among the settings become tables."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def lines(table):
        plain = {key: value for key, value in table.items() if value is not None and not isinstance(value, dict)}
        return [f"{key} = {json.dumps(value).replace('Infinity', 'inf')}" for key, value in plain.items()]

    tables = [line for name, t in settings.items() if isinstance(t, dict) for line in (f"[{name}]", *lines(t))]
    (folder / "model.toml").write_text("\n".join([*lines(settings), *tables]) + "\n")
    return folder


def arpa_text(ngrams):
    """From {words: (log10 probability, log10 back-off or None)}."""
    orders = [[gram for gram in ngrams if len(gram) == n] for n in range(1, max(map(len, ngrams)) + 1)]
    lines = ["\\data\\", *(f"ngram {n}={len(grams)}" for n, grams in enumerate(orders, 1))]
    for n, grams in enumerate(orders, 1):
        lines += ["", f"\\{n}-grams:"]
        for gram in grams:
            probability, backoff = ngrams[gram]
            lines.append(f"{probability}\t{' '.join(gram)}" + ("" if backoff is None else f"\t{backoff}"))
    return "\n".join([*lines, "", "\\end\\", ""])


def toy_model(folder, units=LETTERS, words=TOY_WORDS, **language_model):
    ngrams = {("<s>",): (-99, -0.1), ("</s>",): (-1, None)} | {(word,): (-1.1, -0.1) for word in words}
    ngrams[words[0], words[1]] = (-0.5, None)
    return write_model(
        folder,
        {"units.txt": "\n".join(units), "lm.arpa": arpa_text(ngrams)},
        units="units.txt",
        frame_shift=0.02,
        language_model={"source": "lm.arpa", **language_model},
    )


def peak(frames, units=LETTERS):
    """Log-probabilities with 0.98 on each frame's token (`_` is the blank), or shares of that for a dict."""
    frames = frames.split() if isinstance(frames, str) else frames
    matrix = np.full((len(frames), len(units)), 0.02 / len(units))
    for row, frame in zip(matrix, frames, strict=True):
        for token, share in (frame if isinstance(frame, dict) else {frame: 1}).items():
            row[units.index("<pad>" if token == "_" else token)] += 0.98 * share
    return np.log(matrix).astype(np.float32)


def npy(matrix):
    file = io.BytesIO()
    np.save(file, matrix)
    return file.getvalue()


def codes(result):
    return [notice.code for notice in result.warnings]
