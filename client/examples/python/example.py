"""One kernel, a session and a graph. Needs a server, and `pip install ./client/python`."""

import numpy as np
import tensord

x = np.array([[1, 5, 3], [-4, 0, 2]], np.float32)
weights = np.array([[1, 0], [0, -1], [1, 1]], np.float32)

client = tensord.Client()
print(client.run("Minimum", a=x, b=2))
print(client.run("Sum", x=x, axis=[0]))

with client.session() as session:
    w = session.put(weights)
    print((session.put(x) @ w).relu().numpy())

graph = tensord.Graph()
graph.output(y=(graph.input("x", np.float32, [None, 3]) @ weights).relu())
print(client.run_graph(graph, x=x)["y"])
