"""Line drawings of polyhedra: junctions, labels, bodies and faces."""
