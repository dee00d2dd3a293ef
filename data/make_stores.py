"""Writes stores.json: small Zarr stores by zarr-python, packed in one file as a map of keys.

usage: python data/make_stores.py   (needs what make.py needs)
"""

import json
import tempfile
from pathlib import Path
from typing import Any, Literal

import numcodecs
import numpy as np
import zarr
from make import HERE, ramp
from zarr.codecs import BytesCodec, ShardingCodec, TransposeCodec
from zarr.codecs import numcodecs as wrapped

Spec = dict[str, Any]

# More elements than a filter converts at once, and an odd number of bytes.
SHAPE = (9, 31)
WORDS = ["", "a", "déjà", "", ""]

FILTERS: dict[str, tuple[str, Spec]] = {
    "Delta": ("<i4", {"dtype": "<i4", "astype": "<i2"}),
    "Quantize": ("<f4", {"digits": 1, "dtype": "<f4", "astype": "<f4"}),
    "BitRound": ("<f4", {"keepbits": 10}),
    "AsType": ("<u1", {"encode_dtype": "<f8", "decode_dtype": "<u1"}),
    "FixedScaleOffset": ("<f4", {"offset": -8, "scale": 2, "dtype": "<f4", "astype": "<u1"}),
}
COMPRESSORS = ["BZ2", "LZ4", "Zlib", "GZip", "Zstd", "Blosc"]
CHECKSUMS = ["CRC32", "CRC32C", "Adler32", "Fletcher32"]


def write_codecs(group: zarr.Group, version: int) -> None:
    """Every array holds `ramp`."""
    module = numcodecs if version == 2 else wrapped

    def codec(name: str, **options: Any) -> Any:
        return getattr(module, name)(**options)

    def add(name: str, dtype: str, filters: list[Any], last: Any, **options: Any) -> None:
        if version == 2:
            filters, last = filters + last[:-1], last[-1] if last else None
        values = ramp(dtype, SHAPE)
        group.create_array(
            name, data=values, chunks=SHAPE, filters=filters, compressors=last, **options
        )

    for name, (dtype, options) in FILTERS.items():
        add(name, dtype, [codec(name, **options)], [codec("Zlib")])
    for name in COMPRESSORS + CHECKSUMS:
        add(name, "u1", [], [codec(name)])
    chain = [codec("Shuffle", elementsize=4), codec("CRC32", location="end"), codec("LZ4")]
    if version == 2:
        add("chain", ">i4", [codec("Delta", dtype=">i4")], chain, order="F")
        add("half", "<f8", [codec("Quantize", digits=1, dtype="<f8", astype="<f2")], [])
    else:
        add("chain", "i4", [codec("Delta", dtype="i4")], chain, serializer=BytesCodec(endian="big"))
        twice = [TransposeCodec(order=(1, 2, 0)), TransposeCodec(order=(0, 2, 1))]
        group.create_array("transposes", data=ramp("u1"), filters=twice)
        nested = ShardingCodec(chunk_shape=(9, 31), codecs=[ShardingCodec(chunk_shape=(3, 31))])
        add("nested", "u1", [], [], serializer=nested)


def write_rounding(group: zarr.Group) -> None:
    """Filters that round. Each array's attribute `read` is what zarr-python reads back."""
    values = np.random.default_rng(0).uniform(0, 20, 9)
    filters = {
        "delta": numcodecs.Delta("<f4"),
        "scaled": numcodecs.FixedScaleOffset(0.1, 7.3, "<f4", "<u1"),
        "scaled_floats": numcodecs.FixedScaleOffset(0.1, 7.3, "<f4", "<f4"),
    }
    for name, codec in filters.items():
        array = group.create_array(name, data=values.astype("f4"), filters=codec)
        array.attrs["read"] = np.asarray(array[:]).tolist()


def write_labels(group: zarr.Group, version: int) -> None:
    group.attrs.update({"names": ["a", "b"], "nested": {"on": True}, "range": [0, 2.5]})
    dtypes: dict[str, Any] = {"wide": ">U4", "narrow": "S8", "prefixed": str}
    for name, dtype in dtypes.items():
        shards = (4,) if version == 3 and name == "prefixed" else None
        array = group.create_array(name, shape=(5,), chunks=(2,), shards=shards, dtype=dtype)
        array[:] = np.array([word.encode() for word in WORDS] if name == "narrow" else WORDS)
    dates = np.array(["1970-01-03", "1969-12-31", "NaT"], "M8[h]")
    group.create_array("dates", data=dates, chunks=(2,))
    group.create_array("spans", data=np.array([1, 2], "m8[10s]"))
    image = group.create_group("image")
    axes: list[Any] = ["y", "x"] if version == 2 else [{"name": "y"}, {"name": "x"}]
    scales: Spec = {"multiscales": [{"axes": axes, "datasets": [{"path": "0"}]}]}
    image.attrs.update(scales if version == 2 else {"ome": scales})
    image.create_array("0", shape=(2, 3), dtype="u1")


def main() -> None:
    versions: list[Literal[2, 3]] = [2, 3]
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for version in versions:
            write_codecs(zarr.create_group(root / f"codecs{version}", zarr_format=version), version)
            write_labels(zarr.create_group(root / f"labels{version}", zarr_format=version), version)
            zarr.consolidate_metadata(root / f"labels{version}")
        write_rounding(zarr.create_group(root / "rounding", zarr_format=2))
        lines = []
        for path in sorted(path for path in root.rglob("*") if path.is_file()):
            is_document = path.name == "zarr.json" or path.name.startswith(".z")
            content = json.loads(path.read_text()) if is_document else path.read_bytes().hex()
            lines.append(f'"{path.relative_to(root).as_posix()}": {json.dumps(content)}')
    (HERE / "stores.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
