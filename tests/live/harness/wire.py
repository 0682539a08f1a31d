"""pprof and Pyroscope's push request, read with Google's protobuf library.

The schemas are written out here from the formats' documentation, so that they do not depend on dotprof's own.
"""

import gzip
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Message: its fields in the order of their numbers. "*" repeats.
_SCHEMA = {
    "Profile": "sample_type:*ValueType sample:*Sample mapping:*Mapping location:*Location function:*Function "
               "string_table:*string drop_frames:int64 keep_frames:int64 time_nanos:int64 duration_nanos:int64 "
               "period_type:ValueType period:int64 comment:*int64 default_sample_type:int64",
    "ValueType": "type:int64 unit:int64",
    "Sample": "location_id:*uint64 value:*int64 label:*Label",
    "Label": "key:int64 str:int64 num:int64 num_unit:int64",
    "Mapping": "id:uint64",
    "Location": "id:uint64 mapping_id:uint64 address:uint64 line:*Line",
    "Line": "function_id:uint64 line:int64",
    "Function": "id:uint64 name:int64 system_name:int64 filename:int64",
    "PushRequest": "series:*RawProfileSeries",
    "RawProfileSeries": "labels:*LabelPair samples:*RawSample",
    "LabelPair": "name:string value:string",
    "RawSample": "raw_profile:bytes ID:string",
}


def _build_classes() -> dict[str, Any]:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="wire.proto", syntax="proto3")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for number, text in enumerate(fields.split(), 1):
            field_name, kind = text.replace("*", "").split(":")
            label = kinds.LABEL_REPEATED if "*" in text else kinds.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if kind in _SCHEMA:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    # protobuf 4.22 replaced the factory by a function.
    make = getattr(message_factory, "GetMessageClass", None) or message_factory.MessageFactory(pool).GetPrototype
    return {name: make(pool.FindMessageTypeByName(name)) for name in ("Profile", "PushRequest")}


_CLASSES = _build_classes()
PushRequest = _CLASSES["PushRequest"]


class Pprof:
    """Fails on invalid UTF-8 and on any reference that does not resolve."""

    def __init__(self, data: bytes) -> None:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        self.size = len(data)
        self.message = profile = _CLASSES["Profile"].FromString(data)
        strings = list(profile.string_table)
        assert strings[0] == ""
        for table in (profile.location, profile.function, profile.mapping):
            assert [entry.id for entry in table] == list(range(1, len(table) + 1))
        self.sample_types = [(strings[kind.type], strings[kind.unit]) for kind in profile.sample_type]
        self.period_type = (strings[profile.period_type.type], strings[profile.period_type.unit])
        functions = {function.id: strings[function.name] for function in profile.function}
        names = {location.id: functions[location.line[0].function_id] for location in profile.location}
        assert all(len(sample.value) == len(self.sample_types) for sample in profile.sample)
        # Each stack, leaf first, with the value of the last sample type.
        self.samples = [(tuple(names[i] for i in sample.location_id), sample.value[-1]) for sample in profile.sample]

    def total_of(self, frame_ending: str = "") -> int:
        return sum(value for stack, value in self.samples if any(frame.endswith(frame_ending) for frame in stack))
