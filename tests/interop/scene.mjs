// What each test in test_page.py starts from: a default device that is watched, a context on it and a tensor.

export const VALUES = [1, -2, 3, -4];
export const FOUR = { dataType: "float32", shape: [4], readable: true, writable: true };

export const newDevice = async () => (await navigator.gpu.requestAdapter()).requestDevice();

/** Resolves to "Name: message" of what a call throws or rejects with. */
export async function failure(call) {
  try {
    await call();
    return "no error";
  } catch (error) {
    return `${error.name}: ${error.message}`;
  }
}

/** Runs a test, and resolves to its result and to whatever it left wrong with the device. */
export async function stage(test) {
  const device = await newDevice();
  const harm = [];
  device.onuncapturederror = ({ error }) => harm.push(error.message);
  const destroyDevice = device.destroy.bind(device);
  device.destroy = () => harm.push("the device was destroyed");

  const context = await navigator.ml.createContext(device);
  const tensor = await context.createExportableTensor(FOUR, device);
  context.writeTensor(tensor, new Float32Array(VALUES));
  const builder = new MLGraphBuilder(context);
  const x = builder.input("x", FOUR);
  const doubling = await builder.build({ y: builder.add(x, x) });

  const read = async (source) => [...new Float32Array(await context.readTensor(source))];
  const copy = (source, target) => {
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(source, 0, target, 0, source.size);
    device.queue.submit([encoder.finish()]);
  };
  const bytes = async (buffer) => {
    const staging = device.createBuffer({
      size: buffer.size,
      usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST,
    });
    copy(buffer, staging);
    await staging.mapAsync(GPUMapMode.READ);
    return staging.getMappedRange();
  };
  const floats = async (buffer) => [...new Float32Array(await bytes(buffer))];

  const result = await test({ device, destroyDevice, context, tensor, doubling, read, copy, bytes, floats });
  context.destroy();
  await device.queue.onSubmittedWorkDone();
  // Popping fails if no scope is open. On a destroyed device it always succeeds.
  const lost = await Promise.race([device.lost, undefined]);
  if (!lost && (await failure(() => device.popErrorScope())) === "no error") harm.push("a scope is open");
  destroyDevice();
  return { result, harm };
}
