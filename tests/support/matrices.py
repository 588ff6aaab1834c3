"""Score matrices in each file format."""

import json
import struct

import numpy as np

from support.folders import npy

MATRIX = np.array([[-0.5, -1.25, -3.0], [-2.0, -0.125, -np.inf], [-4.0, -1.5, -0.25], [-1.0, -1.0, -2.0]])


def rows(separator, end="\n", after=""):
    return "".join(separator.join(map(str, row)) + after + end for row in MATRIX.tolist())


def kaldi(kind=b"FM", dtype="<f4", matrix=MATRIX):
    return (
        b"\0B" + kind + b" " + struct.pack("<bibi", 4, len(matrix), 4, matrix.shape[1]) + matrix.astype(dtype).tobytes()
    )


FORMS = {
    "npy": npy(MATRIX),
    "npy, half, by column": npy(np.asfortranarray(MATRIX, "f2")),
    "npy, big-endian batch of one": npy(MATRIX[None].astype(">f4")),
    "npy, time first": npy(MATRIX[:, None]),
    "json": json.dumps(MATRIX.tolist()),
    "json, indented, BOM": "\ufeff" + json.dumps(MATRIX.tolist(), indent=1),
    "csv": rows(","),
    "csv, padded": rows(", "),
    "csv, quoted": "".join(",".join(f'"{x}"' for x in row) + "\n" for row in MATRIX),
    "tsv": rows("\t"),
    "spaces": rows("  "),
    "semicolons, one at the end": rows(";", after=";"),
    "decimal commas": rows(";").replace(".", ","),
    "excel": "\ufeffScores, take 2\r\n\r\na,b,c\r\n" + rows(",", "\r\n") + ",,\r\n",
    "old mac": rows(",", "\r"),
    "pandas header": "0,1,2\n" + rows(","),
    "pandas header and index": ",0,1,2\n" + "".join(f"{n},{row}\n" for n, row in enumerate(rows(",").split())),
    "numpy header": "# made by 1 2 3\n" + rows(" "),
    "kaldi text": " [\n  " + rows(" ", " \n  ").rstrip() + " ]\n",
    "kaldi text archive, CRLF": "utt1  [\r\n" + rows(" ", "\r\n") + "]\r\n",
    "kaldi binary": kaldi(),
    "kaldi double archive": b"utt1 " + kaldi(b"DM", "<f8"),
}
