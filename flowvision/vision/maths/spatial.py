"""Finding the rows near a place, through square cells fixed in image coordinates."""

from typing import NamedTuple

import numpy as np

from flowvision.engine.tables import Table
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined, kernel


class BoxIndex(NamedTuple):
    boxes: Array  # left, top, right, bottom of each row
    cells: Array  # The same four sides of the range of cells that is indexed.
    cell_size: int
    offsets: Array
    members: Array


def index_boxes(table: Table, cell_size: int) -> BoxIndex:
    left, top, right, bottom = table.extent()
    boxes = np.stack(table.bounds(), axis=1).astype(np.int64)
    cells = np.array([left // cell_size, top // cell_size, right // cell_size + 1, bottom // cell_size + 1])
    return BoxIndex(boxes, cells, cell_size, *_fill_cells(boxes, cells, cell_size))


@inlined
def _cell_ranges(
    cells: Array, size: int, left: int, top: int, right: int, bottom: int
) -> tuple[int, int, int, int]:
    return (
        max(left // size, cells[0]) - cells[0],
        max(top // size, cells[1]) - cells[1],
        min((right - 1) // size + 1, cells[2]) - cells[0],
        min((bottom - 1) // size + 1, cells[3]) - cells[1],
    )


@kernel
def _fill_cells(boxes: Array, cells: Array, size: int) -> tuple[Array, Array]:
    columns = cells[2] - cells[0]
    offsets = np.zeros(columns * (cells[3] - cells[1]) + 2, np.int64)
    members = np.empty(0, np.int64)
    for is_filling in (False, True):
        for member in range(len(boxes)):
            box = boxes[member]
            left, top, right, bottom = _cell_ranges(cells, size, box[0], box[1], box[2], box[3])
            for row in range(top, bottom):
                for cell in range(row * columns + left, row * columns + right):
                    if is_filling:
                        members[offsets[cell + 1]] = member
                    offsets[cell + 2 - is_filling] += 1
        if not is_filling:
            for cell in range(1, len(offsets)):
                offsets[cell] += offsets[cell - 1]
            members = np.empty(offsets[-1], np.int64)
    return offsets, members


@kernel
def find_touching(index: BoxIndex, left: int, top: int, right: int, bottom: int, found: Array) -> Array:
    """The rows whose box meets this one, each once, in an order that no other row affects.

    `found` is working space with room for every row.
    """
    count, size, columns = 0, index.cell_size, index.cells[2] - index.cells[0]
    first_column, first_row, end_column, end_row = _cell_ranges(index.cells, size, left, top, right, bottom)
    boxes = index.boxes
    for row in range(first_row, end_row):
        for column in range(first_column, end_column):
            cell_left, cell_top = (column + index.cells[0]) * size, (row + index.cells[1]) * size
            for slot in range(
                index.offsets[row * columns + column], index.offsets[row * columns + column + 1]
            ):
                member = index.members[slot]
                x, y = max(boxes[member, 0], left), max(boxes[member, 1], top)
                # The cell that holds the first corner of the overlap reports it.
                if cell_left <= x < min(boxes[member, 2], right) and cell_top <= y < min(
                    boxes[member, 3], bottom
                ):
                    found[count] = member
                    count += 1
    return found[:count]


@borrowing
def count_touching_before(index: BoxIndex, box: tuple[int, int, int, int], limit: int, found: Array) -> int:
    """Like `find_touching`, for the rows before `limit`; the later ones cost nothing. Returns their count.

    `found` needs room for one more than every row.
    """
    left, top, right, bottom = box
    count, size, columns = np.uint64(0), index.cell_size, index.cells[2] - index.cells[0]
    first_column, first_row, end_column, end_row = _cell_ranges(index.cells, size, left, top, right, bottom)
    boxes, members, offsets = index.boxes, index.members, index.offsets
    for row in range(first_row, end_row):
        from_y = (row + index.cells[1]) * size if row > first_row else -(2**62)
        for column in range(first_column, end_column):
            from_x = (column + index.cells[0]) * size if column > first_column else -(2**62)
            cell = np.uint64(row * columns + column)
            for slot in range(np.uint64(offsets[cell]), np.uint64(offsets[cell + np.uint64(1)])):
                if members[slot] >= limit:
                    break
                found[count] = member = np.uint64(members[slot])
                x, y = boxes[member, 0], boxes[member, 1]
                is_across = (from_x <= x) & (x < right) & (left < boxes[member, 2])
                count += np.uint64(is_across & (from_y <= y) & (y < bottom) & (top < boxes[member, 3]))
    return int(count)


def connect(count: int, pairs: Array) -> tuple[int, Array]:
    """How many clusters `count` things form through `pairs` of them, and the cluster of each."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    clusters, labels = csgraph.connected_components(links, directed=False)
    return clusters, labels
