"""The v1 messages, and shallow views of them that leave keys, properties and results as undecoded bytes.

A view has the field numbers of the message that it stands for, so both have the same wire form.
"""

from collections.abc import Iterable
from typing import Any

from google.protobuf import descriptor_pb2

from .. import protos


def v1(name: str) -> Any:
    return protos.message(f"google.datastore.v1.{name}")


BeginTransactionRequest = v1("BeginTransactionRequest")
BeginTransactionResponse = v1("BeginTransactionResponse")
CompositeFilter = v1("CompositeFilter")
Entity = v1("Entity")
EntityResult = v1("EntityResult")
ExplainMetrics = v1("ExplainMetrics")
Key = v1("Key")
Mutation = v1("Mutation")
MutationResult = v1("MutationResult")
PartitionId = v1("PartitionId")
Property = v1("Entity.PropertiesEntry")
PropertyFilter = v1("PropertyFilter")
PropertyMask = v1("PropertyMask")
PropertyOrder = v1("PropertyOrder")
QueryResultBatch = v1("QueryResultBatch")
ReadOptions = v1("ReadOptions")
RollbackRequest = v1("RollbackRequest")
RunAggregationQueryRequest = v1("RunAggregationQueryRequest")
RunAggregationQueryResponse = v1("RunAggregationQueryResponse")
RunQueryRequest = v1("RunQueryRequest")
Timestamp = protos.message("google.protobuf.Timestamp")
TransactionOptions = v1("TransactionOptions")
Value = v1("Value")

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    bool: _Field.TYPE_BOOL,
    bytes: _Field.TYPE_BYTES,
    int: _Field.TYPE_INT64,
    str: _Field.TYPE_STRING,
}


def view(name: str, oneof: tuple[str, ...] = (), /, **fields: tuple[int, Any]) -> Any:
    """A message class. Each field is (number, type), and `[type]` is repeated. `oneof` fields form `choice`."""
    file = descriptor_pb2.FileDescriptorProto(name=name, syntax="proto3")
    message = file.message_type.add(name=name)
    if oneof:
        message.oneof_decl.add(name="choice")
    for field_name, (number, held) in fields.items():
        field = message.field.add(name=field_name, number=number, label=_Field.LABEL_OPTIONAL)
        if isinstance(held, list):
            field.label, held = _Field.LABEL_REPEATED, held[0]
        if field_name in oneof:
            field.oneof_index = 0
        if held in _SCALARS:
            field.type = _SCALARS[held]
        else:
            field.type, field.type_name = _Field.TYPE_MESSAGE, held.DESCRIPTOR.name
            if field.type_name not in file.dependency:
                file.dependency.append(field.type_name)
    protos.pool.Add(file)
    return protos.message(name)


_Element = view("Element", ("id", "name"), kind=(1, str), id=(2, int), name=(3, str))
RawKey = view("RawKey", partition_id=(1, bytes), path=(2, [_Element]))
RawEntity = view("RawEntity", key=(1, bytes), properties=(3, [bytes]))
EntityKey = view("EntityKey", key=(1, bytes))
RawResult = view("RawResult", entity=(1, RawEntity), create_time=(6, bytes))
# A mutation's rarer fields stay unknown fields here; whoever needs them decodes it as a Mutation.
RawMutation = view(
    "RawMutation",
    ("insert", "update", "upsert", "delete"),
    insert=(4, bytes),
    update=(5, bytes),
    upsert=(6, bytes),
    delete=(7, bytes),
)
RawCommitRequest = view(
    "RawCommitRequest",
    ("transaction", "single_use_transaction"),
    transaction=(1, bytes),
    single_use_transaction=(10, bytes),
    mode=(5, int),
    mutations=(6, [bytes]),
    project_id=(8, str),
    database_id=(9, str),
)
RawCommitResponse = view(
    "RawCommitResponse", mutation_results=(3, [bytes]), index_updates=(4, int), commit_time=(8, bytes)
)
# For both AllocateIds and ReserveIds.
RawIdsRequest = view("RawIdsRequest", keys=(1, [bytes]), project_id=(8, str), database_id=(9, str))
RawAllocateIdsResponse = view("RawAllocateIdsResponse", keys=(1, [bytes]))
RawLookupRequest = view(
    "RawLookupRequest",
    ("property_mask",),
    read_options=(1, bytes),
    keys=(3, [bytes]),
    property_mask=(5, bytes),
    project_id=(8, str),
    database_id=(9, str),
)
RawLookupResponse = view(
    "RawLookupResponse",
    found=(1, [bytes]),
    missing=(2, [bytes]),
    deferred=(3, [bytes]),
    transaction=(5, bytes),
    read_time=(7, bytes),
)
_RawBatch = view(
    "RawBatch",
    entity_result_type=(1, int),
    entity_results=(2, [bytes]),
    skipped_cursor=(3, bytes),
    end_cursor=(4, bytes),
    more_results=(5, int),
    skipped_results=(6, int),
    snapshot_version=(7, int),
    read_time=(8, bytes),
)
RawQueryResponse = view("RawQueryResponse", batch=(1, _RawBatch), transaction=(5, bytes), explain_metrics=(9, bytes))
_Framed = view("Framed", items=(1, [bytes]))

_SHORT_VARINTS = [bytes([number]) for number in range(0x80)]


def varint(number: int) -> bytes:
    if number < 0x80:
        return _SHORT_VARINTS[number]
    if number < 0x4000:
        return b"%c%c" % (number & 0x7F | 0x80, number >> 7)
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def first_field(content: bytes) -> bytes:
    """`content` as field 1: a key as an Entity, or an entity as an EntityResult."""
    return b"\x0a" + varint(len(content)) + content


def framed(contents: Iterable[bytes]) -> bytes:
    """`first_field` of each, joined. A view with a field 1 decodes them all in one call."""
    return _Framed(items=contents).SerializeToString()


def timestamp(microseconds: int) -> Any:
    return Timestamp(seconds=microseconds // 1_000_000, nanos=microseconds % 1_000_000 * 1000)


def microseconds(time: Any) -> int:
    return time.seconds * 1_000_000 + time.nanos // 1000
