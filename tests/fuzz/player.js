// Makes the calls of sequences.py through navigator.ml, as player.py does through the Python API.

const vector = { dataType: "int32", shape: [3] };
const three = (value) => new Int32Array(3).fill(value);
const outcome = (work) =>
  (async () => work())().then(
    (value) => ["ok", value ?? null],
    (error) => [error.name, error.message],
  );
let device, alive, context, tensors, graphs, reads, lent;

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
    return context.accelerated;
  },
  async create(readable, writable, exportable) {
    const descriptor = { ...vector, readable, writable };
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
  async build(addend) {
    const builder = new MLGraphBuilder(context);
    graphs.push(
      await builder.build({ y: builder.add(builder.input("x", vector), builder.constant(vector, three(addend))) }),
    );
  },
  write: (tensor, value) => context.writeTensor(tensors[tensor], three(value)),
  dispatch: (graph, source, target) => context.dispatch(graphs[graph], { x: tensors[source] }, { y: tensors[target] }),
  beginRead(tensor) {
    reads.push(outcome(async () => [...new Int32Array(await context.readTensor(tensors[tensor]))]));
  },
  export(tensor) {
    lent[tensor] = context.exportToGPU(tensors[tensor]);
  },
  giveBack(tensor, value) {
    if (value) device.queue.writeBuffer(lent[tensor], 0, three(value));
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
