"""Files of Gaussians: a GMM acoustic model, a background model and an i-vector extractor."""

import numpy as np

from wordlattice.acoustic.hybrid.gmm import Gaussians, Mixtures, gaussians
from wordlattice.acoustic.hybrid.ivector import Subspace
from wordlattice.core.errors import InvalidInput
from wordlattice.kaldi.io import KaldiReader, bounded
from wordlattice.kaldi.transitions import read_transition_model


def read_mixture(reader: KaldiReader) -> Gaussians:
    """Read a `DiagGmm`."""
    reader.expect("<DiagGMM>")
    if reader.accept("<GCONSTS>"):  # they follow from the rest
        reader.array()
    reader.expect("<WEIGHTS>")
    weights = reader.array().ravel()
    reader.expect("<MEANS_INVVARS>")
    means = reader.matrix()
    reader.expect("<INV_VARS>")
    inverses = reader.matrix()
    reader.expect("</DiagGMM>")
    if means.shape != inverses.shape or len(means) != len(weights) or not (inverses.min() > 0 <= weights.min()):
        raise InvalidInput(f"the mixture that ends at byte {reader.at} is damaged")
    return bounded(gaussians(weights, means, inverses), f"the mixture that ends at byte {reader.at}")


def read_gmm_model(reader: KaldiReader) -> Mixtures:
    """Read an `AmDiagGmm`, from the start of a model file."""
    pdfs = read_transition_model(reader).pdfs
    reader.expect("<DIMENSION>")
    width = reader.integer()
    reader.expect("<NUMPDFS>")
    mixtures = [read_mixture(reader) for _ in range(reader.count())]
    if len(mixtures) != pdfs or any(mixture.shape[1] != 2 * width + 1 for mixture in mixtures):
        raise InvalidInput(f"it should hold {pdfs} mixtures over {width} values each")
    return Mixtures(mixtures)


def read_subspace(reader: KaldiReader) -> Subspace:
    """Read an `IvectorExtractor`."""
    reader.expect("<IvectorExtractor>", "<w>")
    if reader.array().size:
        raise InvalidInput("an extractor whose mixture weights depend on the i-vector can't be run")
    reader.expect("<w_vec>")
    reader.array()
    reader.expect("<M>")
    projections = [reader.matrix() for _ in range(reader.count())]
    reader.expect("<SigmaInv>")
    triangles = [reader.array().ravel() for _ in projections]
    reader.expect("<IvectorOffset>")
    offset = reader.real()
    width = len(projections[0]) if projections else 0
    if len({m.shape for m in projections}) != 1 or set(map(len, triangles)) != {width * (width + 1) // 2}:
        raise InvalidInput("its matrices differ in size")
    inverses, (rows, columns) = np.empty((len(triangles), width, width)), np.tril_indices(width)
    inverses[:, rows, columns] = inverses[:, columns, rows] = triangles
    subspace = Subspace.of(np.array(projections, np.float64), inverses, offset)
    return Subspace._make(bounded(part, "the extractor") for part in subspace)
