// Makes the calls of sequences.py through navigator.ml, as player.py does through the Python API.

const vector = { dataType: "int32", shape: [3] };
const filled = ({ shape }, value) => new Int32Array(shape[0]).fill(value);
const outcome = (work) =>
  (async () => work())().then(
    (value) => ["ok", value ?? null],
    (error) => [error.name, error.message],
  );
let device, alive, context, tensors, graphs, reads, lent, marker;

async function renewDevice() {
  device = await (await navigator.gpu.requestAdapter()).requestDevice();
  device.onuncapturederror = (event) => reportError(new Error(event.error.message));
  alive = true;
}

const calls = {
  async open(gpu, given) {
    if (!alive) await renewDevice();
    context = await navigator.ml.createContext(gpu && given ? device : { deviceType: gpu ? "gpu" : "cpu" });
    [tensors, graphs, reads, lent] = [[], [], [], []];
    marker = await context.createTensor({ ...vector, readable: true });
    return context.accelerated;
  },
  async create(readable, writable, exportable, length) {
    const descriptor = { ...vector, shape: [length], readable, writable };
    tensors.push(
      await (exportable ? context.createExportableTensor(descriptor, device) : context.createTensor(descriptor)),
    );
  },
  async move(tensor, value, loss) {
    const made = context.createExportableTensor({ ...vector, readable: true, writable: true }, device);
    made.catch(() => {}); // It is awaited below.
    if (value) {
      calls.write(tensor, value);
      calls.beginRead(tensor);
    }
    if (value % 2) await new Promise((done) => setTimeout(done, value % 16)); // so that a loss finds it further on
    if (loss === "context") context.destroy();
    if (loss === "device") {
      device.destroy();
      await device.lost;
      await renewDevice();
    }
    tensors.push(await made);
  },
  isLost: () => outcome(() => new MLGraphBuilder(context)).then(([name]) => name === "InvalidStateError"),
  async build(addend, named) {
    const builder = new MLGraphBuilder(context);
    const x = builder.input("x", { ...vector, shape: [named ? "n" : 3] });
    const addends = builder.constant(vector, filled(vector, addend));
    graphs.push(await builder.build({ y: builder.add(x, named ? builder.reduceMax(addends) : addends) }));
  },
  burst(pairs, value) {
    for (const [source, target] of pairs) {
      calls.write(source, value);
      calls.dispatch(0, source, target);
      calls.beginRead(target);
      calls.write(source, -value);
    }
  },
  settle: () => context.readTensor(marker).then(() => {}),
  write: (tensor, value) => context.writeTensor(tensors[tensor], filled(tensors[tensor], value)),
  dispatch: (graph, source, target) => context.dispatch(graphs[graph], { x: tensors[source] }, { y: tensors[target] }),
  beginRead(tensor) {
    reads.push(outcome(async () => [...new Int32Array(await context.readTensor(tensors[tensor]))]));
  },
  export(tensor) {
    lent[tensor] = context.exportToGPU(tensors[tensor]);
  },
  giveBack(tensor, value) {
    if (value) device.queue.writeBuffer(lent[tensor], 0, filled(tensors[tensor], value));
    lent[tensor].destroy();
  },
  async destroy(what, number) {
    ({ tensor: tensors[number], graph: graphs[number], context, device })[what].destroy();
    if (what === "device") alive = false;
    if (what === "device" || what === "context") await context.lost;
  },
};

globalThis.play = ([name, ...given]) =>
  new Promise((resolve) => {
    const timer = setTimeout(() => resolve(["never settled", name]), 60_000);
    (name === "finishRead" ? reads.shift() : outcome(() => calls[name](...given))).then((result) => {
      clearTimeout(timer);
      resolve(result);
    });
  });
