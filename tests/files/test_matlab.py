import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

import gemanrestore as gr

STACK = np.random.default_rng(0).integers(0, 256, (6, 8, 5), np.uint8)
GREY = STACK[..., 0]
MATLAB_CLASSES = {"float64": "double", "complex128": "double", "bool": "logical"}


def write_hdf5_variable(group, name, value):
    """Store a value in the layout of MATLAB's version 7.3."""
    import h5py

    if isinstance(value, dict):
        node, matlab_class = group.create_group(name), "struct"
        for field, member in value.items():
            write_hdf5_variable(node, field, member)
    elif isinstance(value, str):
        node, matlab_class = (
            group.create_dataset(name, data=np.uint16([[*map(ord, value)]])),
            "char",
        )
    elif sparse.issparse(value):
        node, matlab_class = group.create_group(name), "double"
        node.update(data=value.data, ir=np.uint64(value.indices), jc=np.uint64(value.indptr))
        node.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
    elif value.dtype == object:
        cells = group.file.require_group("#refs#")
        references = [[write_hdf5_variable(cells, str(len(cells)), cell).ref] for cell in value]
        node, matlab_class = (
            group.create_dataset(name, data=references, dtype=h5py.ref_dtype),
            "cell",
        )
    else:
        matlab_class = MATLAB_CLASSES.get(value.dtype.name, value.dtype.name)
        stored_dtype = {"b": "u1", "c": [("real", "f8"), ("imag", "f8")]}.get(value.dtype.kind)
        node = group.create_dataset(name, data=value.view(stored_dtype or value.dtype).T)
    node.attrs["MATLAB_class"] = np.bytes_(matlab_class)
    return node


@pytest.fixture(params=["v7", "v7.3"])
def save(request, tmp_path):
    path = tmp_path / "data.mat"

    def save_variables(**variables):
        if request.param == "v7":
            savemat(path, variables, do_compression=True)
            return path
        with pytest.importorskip("h5py").File(path, "w", userblock_size=512) as root:
            for name, value in variables.items():
                write_hdf5_variable(root, name, value)
        with path.open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
        return path

    return save_variables


@pytest.mark.parametrize("image", [GREY, GREY / 7, GREY > 99, STACK[..., :3]])
def test_read_image_reads_only_matrix_in_its_class(save, image):
    path = save(image=image, sigma=np.ones((1, 1)), note="text")
    assert_array_equal(gr.read_image(path), image, strict=True)


@pytest.mark.parametrize("stack", [STACK, STACK[:, :, None], STACK[..., :3], STACK[..., :4]])
def test_read_image_selects_frame_on_last_axis(save, stack):
    assert_array_equal(gr.read_image(save(D=stack), frame=2), STACK[..., 2], strict=True)


def test_read_image_densifies_sparse_matrix(save):
    assert_array_equal(gr.read_image(save(S=sparse.csc_array(GREY / 2))), GREY / 2, strict=True)


def test_read_image_finds_matrices_in_structs_and_cells(save):
    assert_array_equal(gr.read_image(save(data={"image": GREY, "note": "a"})), GREY, strict=True)
    cells = np.empty(2, object)
    cells[:] = GREY, GREY > 99
    path = save(data={"inner": {"noisy": GREY / 7}}, frames=cells)
    assert_array_equal(gr.read_image(path, variable="data.inner.noisy"), GREY / 7, strict=True)
    assert_array_equal(gr.read_image(path, variable="frames{2}"), GREY > 99, strict=True)
    with pytest.raises(ValueError, match=r"of data.inner.noisy, frames\{1\}, frames\{2\}$"):
        gr.read_image(path)


@pytest.mark.parametrize("variable", [1j * GREY, {"spectrum": 1j * GREY}])
def test_read_image_rejects_complex_matrix(save, variable):
    with pytest.raises(ValueError, match="holds complex numbers"):
        gr.read_image(save(x=variable))


def test_read_image_reads_single_matrix_in_octave_text(tmp_path):
    entry = "# name: image\n# type: matrix\n# rows: 2\n# columns: 3\n 9 2 3\n 4 5 6\n\n\n"
    (path := tmp_path / "a.mat").write_text(f"# Created by Octave 9.2.0\n{entry}")
    assert gr.read_image(path).tolist() == [[9, 2, 3], [4, 5, 6]]
    path.write_text(f"# Created by Octave 9.2.0\n{entry}{entry}")
    with pytest.raises(ValueError, match=r"Octave's text format.*save -v7"):
        gr.read_image(path)
