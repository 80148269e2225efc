from . import testing
from .delivery.memory import FailedImagesError, Result
from .delivery.plots import plot
from .engine.boxes import Box, Tile
from .engine.documents import Document
from .engine.errors import FlowvisionError, GraphError, InputError, StorageError
from .engine.items import UnusableModelsError
from .engine.lazy import Lazy, placeholder
from .engine.node import node, param
from .engine.patterns import Cells, Fragments, Gather, InOrder, Local, PerObject, Reduce, Stitch, Whole
from .engine.rasters import Image, Labels, Mask, Template
from .engine.tables import Labelled, Table, records
from .engine.values import Value
from .graph import Graph, load
from .io.articulated import read_articulated
from .io.classifier_file import read_classifier, write_classifier
from .io.grammars import read_grammar
from .io.images import read
from .io.models.finding import read_models
from .io.models.model import Model
from .io.networks import read_network
from .io.surface_mesh import write_mesh
from .views.statistics import plot_characteristic_curve, plot_contingency_table, plot_cross_validation
from .vision.curves.chains import Chains, link_edges
from .vision.curves.dots import Dots, find_dots
from .vision.curves.edges import EdgePoints, detect_edges
from .vision.curves.mending import mend_chains
from .vision.curves.merging import merge_segments
from .vision.curves.segments import Segments, segment
from .vision.curves.traced import Traced, follow_curves
from .vision.grouping.groups import group
from .vision.grouping.table import Groups, Members, list_members
from .vision.inference.drawings.bodies import Bodies, find_bodies
from .vision.inference.drawings.building import keep_buildable
from .vision.inference.drawings.catalogue import junction_catalogue
from .vision.inference.drawings.drawing import Drawing
from .vision.inference.drawings.faces import Orientations, orient_faces
from .vision.inference.drawings.junctions import find_junctions
from .vision.inference.drawings.labelling import Labellings, label_lines
from .vision.inference.drawings.primitives import Primitives, find_primitives
from .vision.inference.drawings.verdicts import Verdicts, judge_figures
from .vision.inference.planes.choice import RegionChoice, SegmentChoice, choose_regions, choose_segments
from .vision.inference.planes.orientation import Planes, find_planes, find_texture_plane
from .vision.inference.planes.perspective import (
    continue_spacing,
    cross_ratio_of_angles,
    direction_of_vanishing_point,
    focal_from_right_angle,
    normal_of_vanishing_line,
    vanishing_line,
    vanishing_line_from_areas,
    vanishing_line_from_parallelogram,
    vanishing_line_from_spacing,
    vanishing_line_of_normal,
    vanishing_point,
    vanishing_point_from_spacing,
    vanishing_point_of_direction,
)
from .vision.inference.planes.vanishing import Directions, find_directions
from .vision.inference.space.corners import Rays, pair_corners
from .vision.inference.space.infer import infer_3d
from .vision.inference.space.light import Light, find_light
from .vision.inference.space.relations import Relations
from .vision.inference.space.tables import ClassedCurves, Evidences, Shadows, Surfaces
from .vision.matching.features import Features, find_features
from .vision.matching.hypotheses import Hypotheses
from .vision.matching.index import ModelIndex, index_models, voting_levels
from .vision.matching.ranking import Overloads, find_overloads, rank_hypotheses
from .vision.matching.shapes import Shape, describe_model
from .vision.matching.vote import merge_hypotheses
from .vision.maths.camera import Camera, OptionalCamera, RequiredCamera
from .vision.maths.gradient_space import (
    angle_on_plane,
    corner_gradients,
    crease_direction,
    gradient_from_creases,
    gradient_of_normal,
    gradient_of_slant,
    gradients_from_angles,
    gradients_from_figure,
    gradients_from_lengths,
    normal_of_gradient,
    skewed_symmetry_gradients,
    slant_and_tilt,
)
from .vision.pixels.filters import (
    band_pass_filter,
    gaussian_filter,
    gradient_filter,
    laplace_filter,
    median_filter,
    unsharp_filter,
)
from .vision.networks.association import association_graph
from .vision.networks.curves import relate_groups
from .vision.networks.ground import Backdrop, border_histogram, find_ground, mark_figures
from .vision.networks.matches import Matches, Pairs, Searches, match_networks
from .vision.networks.models import Knowledge, NetworkModel, network_of_picture, pool_networks
from .vision.networks.network import Network
from .vision.networks.parts import Parts, find_parts
from .vision.networks.relations import relate_parts
from .vision.networks.search import Matching, best_matching, largest_cliques
from .vision.pixels.histogram import Histogram, histogram, otsu, threshold
from .vision.pixels.levels import (
    Levels,
    apply_levels,
    multi_otsu,
    pick_level,
    two_gaussian_level,
    valley_level,
)
from .vision.pixels.morphology import fill_small_holes, morph_image, morph_mask, remove_specks, thin_mask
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
from .vision.pixels.uneven import flatten_light, mark_level, sauvola_threshold
from .vision.pixels.watershed import split_touching
from .vision.points.index import PointIndex, index_points
from .vision.points.scene import PointScene, survey_points
from .vision.points.select import point_overloads, select_points
from .vision.points.sets import PointModel, Points, table_points
from .vision.points.vote import point_neighbourhoods, vote_points
from .vision.solids.cues import Cues, find_cues
from .vision.solids.describe import Solid, describe_solid
from .vision.solids.index import SolidIndex, index_solids
from .vision.solids.mesh import Mesh
from .vision.solids.results import Poses, VisibleEdges
from .vision.solids.select import select_poses
from .vision.solids.verify import Fits
from .vision.solids.contest import Proposals
from .vision.solids.refine import refine_poses
from .vision.curves.backdrop import backdrop_levels, mask_edges
from .vision.stages import hash_vote, verify
from .vision.statistics.boundaries import decision_boundary
from .vision.statistics.classifier import Classifier
from .vision.statistics.classifying import (
    Classes,
    classify_image,
    classify_objects,
    classify_rows,
    classify_table,
    separate_ground,
)
from .vision.statistics.clusters import find_clusters, find_eigenspace, project_rows
from .vision.statistics.eigenspace import Eigenspace
from .vision.statistics.features import Measurements, describe_image, describe_objects
from .vision.statistics.figures import survey_border
from .vision.statistics.samples import (
    Examples,
    FeatureTable,
    Samples,
    TableExamples,
    describe_examples,
    gather_samples,
    take_examples,
)
from .vision.statistics.training import fit_classifier
from .vision.statistics.validation import characteristic_curve, contingency_table, cross_validate
from .vision.syntax.automata import Automaton
from .vision.syntax.grammar import Grammar
from .vision.syntax.inference import infer_grammar
from .vision.syntax.layouts import Layouts, parse_layouts, pool_layouts
from .vision.syntax.parsing import Language, Parses, Strings, parse_strings, pool_grammars, read_symbols
from .vision.verification.align import Crops, align
from .vision.verification.counts import Cutoffs, find_cutoffs, keep_best
from .vision.verification.learning import RankingStatistics, count_evidence, learn_ranking
from .vision.verification.select import Detections, select
from .vision.verification.verify import Candidates
from .vision.viewpoint.articulated import ArticulatedModel
from .vision.viewpoint.ground import Ground
from .vision.viewpoint.parts import Hinge, Parameter, Part, Slide, Stretch
from .vision.viewpoint.result import Viewpoint
from .vision.viewpoint.solve import solve_viewpoint

__version__: str
