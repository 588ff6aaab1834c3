"""The API description has one table of schemas, so two kinds of record must never share a name."""

import json

import pytest
from pydantic import TypeAdapter

from support.paths import ROOT
from wordlattice.kws.records import IndexList, Page, Recording, RecordingList
from wordlattice.service.operations.align import ALIGN
from wordlattice.service.operations.decode import DECODE
from wordlattice.service.operations.evaluate import EVALUATE
from wordlattice.service.operations.index import PUT
from wordlattice.service.operations.openai import TRANSCRIBE
from wordlattice.service.operations.segment import SEGMENT

REPLIES = [operation.reply for operation in (ALIGN, DECODE, EVALUATE, PUT, SEGMENT, TRANSCRIBE)]


@pytest.mark.parametrize("reply", [*REPLIES, IndexList, Page, Recording, RecordingList])
def test_each_record_of_a_reply_is_described_with_its_own_fields(reply):
    described = json.loads((ROOT / "openapi/openapi.json").read_text())["components"]["schemas"]
    own = TypeAdapter(reply).json_schema(mode="serialization")
    for name, schema in (own.pop("$defs", {}) | {reply.__name__: own}).items():
        assert described[name].get("properties", {}).keys() == schema.get("properties", {}).keys(), name
