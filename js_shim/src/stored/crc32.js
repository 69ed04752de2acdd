// The CRC-32 of zlib. Unlike crypto.subtle, it takes a stream piece by piece, and every realm has it.

/** @type {Int32Array | undefined} Entry 256 n + b is the remainder of the byte b followed by n zero bytes. */
let remainders;

function makeRemainders() {
  const table = new Int32Array(8 * 256);
  for (let entry = 0; entry < table.length; entry++) {
    let remainder = table[entry - 256] ?? entry;
    for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (remainder & 1 ? 0xedb88320 : 0);
    table[entry] = remainder;
  }
  return table;
}

/**
 * @param {Uint8Array} bytes
 * @param {number} [before] the checksum of all that came before them
 */
export function crc32(bytes, before = 0) {
  remainders ??= makeRemainders();
  /** @type {any} An index is always in range, which the type checker cannot see. */
  const table = remainders;
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const whole = bytes.length - (bytes.length % 8);
  let crc = ~before;
  for (let at = 0; at < whole; at += 8) {
    const low = crc ^ view.getInt32(at, true);
    const high = view.getInt32(at + 4, true);
    crc =
      table[1792 + (low & 255)] ^
      table[1536 + ((low >>> 8) & 255)] ^
      table[1280 + ((low >>> 16) & 255)] ^
      table[1024 + (low >>> 24)] ^
      table[768 + (high & 255)] ^
      table[512 + ((high >>> 8) & 255)] ^
      table[256 + ((high >>> 16) & 255)] ^
      table[high >>> 24];
  }
  for (let at = whole; at < bytes.length; at++) crc = (crc >>> 8) ^ table[(crc ^ view.getUint8(at)) & 255];
  return ~crc >>> 0;
}
