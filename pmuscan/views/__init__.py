"""The JSON documents of the commands, which the service shares: a file for each topic.

Their types are also the service's OpenAPI schemas. `Annotated[T, Note(...)]` adds JSON Schema keywords to a type, and
`Annotated[Document, Record]` is the `_asdict()` of that NamedTuple.
"""
