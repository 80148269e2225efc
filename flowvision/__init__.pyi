from .delivery.memory import FailedImagesError, Result
from .engine.boxes import Box, Tile
from .engine.documents import Document
from .engine.errors import FlowvisionError, GraphError, InputError, StorageError
from .engine.items import UnusableModelsError
from .engine.lazy import Lazy, placeholder
from .engine.node import node, param
from .engine.patterns import Fragments, Gather, InOrder, Local, PerObject, Reduce, Stitch, Whole
from .engine.rasters import Image, Labels, Mask, Template
from .engine.tables import Labelled, Table, records
from .engine.values import Value
from .graph import Graph, load
from .io.images import read
from .io.models.finding import read_models
from .io.models.model import Model
from .vision.curves.chains import Chains, link_edges
from .vision.curves.edges import EdgePoints, detect_edges
from .vision.curves.segments import Segments, segment
from .vision.grouping.pairs import Groups, group
from .vision.matching.features import Features, find_features
from .vision.matching.hypotheses import Hypotheses
from .vision.matching.index import ModelIndex, index_models, voting_levels
from .vision.matching.ranking import Overloads, find_overloads, rank_hypotheses
from .vision.matching.shapes import Shape, describe_model
from .vision.matching.vote import hash_vote, merge_hypotheses
from .vision.pixels.histogram import Histogram, histogram, otsu, threshold
from .vision.pixels.objects import (
    Labeller,
    NumberedObjects,
    Objects,
    find_objects,
    measure_objects,
    number_objects,
    paint_labels,
)
from .vision.pixels.regions import Regions, measure_regions
from .vision.pixels.watershed import split_touching
from .vision.points.index import PointIndex, index_points
from .vision.points.scene import PointScene, survey_points
from .vision.points.select import point_overloads, select_points
from .vision.points.sets import PointModel, Points, table_points
from .vision.points.vote import point_neighbourhoods, vote_points
from .vision.verification.align import Crops, align
from .vision.verification.counts import Cutoffs, find_cutoffs, keep_best
from .vision.verification.learning import RankingStatistics, count_evidence, learn_ranking
from .vision.verification.select import Detections, select
from .vision.verification.verify import Candidates, verify

__version__: str
