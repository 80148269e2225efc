"""The stages that serve flat shapes and solids alike. What is connected to one decides which it is."""

from flowvision.engine.node import either
from flowvision.vision.matching import vote as flat_vote
from flowvision.vision.solids import verify as solid_verify
from flowvision.vision.solids import vote as solid_vote
from flowvision.vision.verification import verify as flat_verify

hash_vote = either(flat_vote.hash_vote, solid_vote.hash_vote)
verify = either(flat_verify.verify, solid_verify.verify)
