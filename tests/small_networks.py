"""Random small networks, and their best matching by trying every one."""

import itertools

import networkx as nx

import flowvision as fv


def random_case(random):
    """A model, a scene and the rules."""

    def network(size, is_model):
        nodes = {f"n{n}": {"kind": str(random.choice(["a", "b"], p=[0.7, 0.3]))} for n in range(size)}
        density = random.uniform(0.05, 0.25) if is_model else random.uniform(0.2, 0.5)
        arcs = [
            (one, relation, other, {})
            for one, other in itertools.permutations(nodes, 2)
            for relation in ("on", "by")
            if random.random() < density
        ]
        for each in nodes.values() if is_model else ():
            each |= {"weight": random.uniform(0.1, 3), "required": random.random() < 0.1}
        for *_, each in arcs if is_model else ():
            each |= {"weight": random.uniform(0.1, 3), "optional": random.random() < 0.3}
        return fv.Network(nodes, arcs)

    rules = {
        "min_score": random.choice([0, 0, 0.5]),
        "max_missing": random.choice([None, None, None, 0, 1, 2]),
        "connected": random.random() < 0.5,
        "induced": random.random() < 0.3,
    }
    return network(random.integers(1, 6), True), network(random.integers(0, 7), False), rules


def all_matchings(model, scene, min_score, max_missing, connected, induced):
    """The pairs and the score of each matching that keeps the rules."""
    seen, known = ({arc[:3] for arc in each.arcs} for each in (scene, model))
    total = sum(each["weight"] for each in [*model.nodes.values(), *(arc[3] for arc in model.arcs)])
    needed = [arc[:3] for arc in model.arcs if not arc[3]["optional"]]
    skeleton = nx.Graph([(one, other) for one, _, other in needed])
    pieces, found = list(nx.connected_components(skeleton)), []
    for size in range(1, len(model.nodes) + 1):
        for nodes in itertools.combinations(model.nodes, size):
            missing = [each for name, each in model.nodes.items() if name not in nodes]
            if any(each["required"] for each in missing) or (
                max_missing is not None and len(missing) > max_missing
            ):
                continue
            shares = [piece.intersection(nodes) for piece in pieces]
            if connected and not all(nx.is_connected(skeleton.subgraph(each)) for each in shares if each):
                continue
            for parts in itertools.permutations(scene.nodes, size):
                pairs = dict(zip(nodes, parts, strict=True))
                if any(
                    model.nodes[node]["kind"] != scene.nodes[part]["kind"] for node, part in pairs.items()
                ):
                    continue
                there = {
                    (a, r, b)
                    for a in nodes
                    for b in nodes
                    for r in ("on", "by")
                    if (pairs[a], r, pairs[b]) in seen
                }
                if any(arc[0] in nodes and arc[2] in nodes and arc not in there for arc in needed):
                    continue
                weight = sum(model.nodes[node]["weight"] for node in nodes)
                weight += sum(arc[3]["weight"] for arc in model.arcs if arc[:3] in there)
                if weight >= min_score * total and (there <= known or not induced):
                    found.append((pairs, weight / total))
    return found


def disagreements(model, scene, rules):
    """The methods whose answer is not a proved best matching."""
    every, wrong = all_matchings(model, scene, **rules), []
    for method in ("depth", "breadth", "best", "cliques"):
        rank = (lambda each: (len(each[0]), each[1])) if method == "cliques" else (lambda each: each[1])
        best = max(every, key=rank, default=({}, 0))
        found = fv.best_matching(model, scene, method=method, **rules)
        true_score = next((score for pairs, score in [*every, ({}, 0)] if pairs == found.pairs), -1)
        if not (found.proved and abs(found.score - best[1]) < 1e-8 and abs(true_score - best[1]) < 1e-8):
            wrong.append(method)
    return wrong
