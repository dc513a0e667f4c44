import numpy as np


def voxel_map(parcellation, parcel):
    """The (X, Y, Z) probability map of the parcel with this index."""
    dense = np.zeros(parcellation.grid.shape, np.float32)
    dense.put(*parcellation.sparse_map(parcel))
    return dense
