"""Run a whole core program on real bytes."""

from tilewright.kernels.machine import Machine
from tilewright.kernels.schedule import schedule


def execute(program, buffers, output):
    """Changes `buffers[output]` in place. May raise `Hazard`."""
    inputs = {name: buffer for name, buffer in buffers.items() if name not in (output, "workspace")}
    machine = Machine(program, list(schedule(program)), inputs, widest_cell=8, sampled=False)
    machine.run()
    written, target = machine.written[output], buffers[output]
    whole_cells = len(target) // written.cell_bytes * written.cell_bytes
    target[:whole_cells].view(written.data.dtype)[written.cells] = written.data
