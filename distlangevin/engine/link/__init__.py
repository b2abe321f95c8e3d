"""How a round of messages crosses the graph: a gate picks the live arcs, and a codec shapes what they carry."""
