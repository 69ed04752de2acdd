// The sizes of one run: which values the names have, and which case and run stage they select.
// tests/export/test_ranges.py holds `evaluate` and `holds` to ir/expressions.py and ir/sizes.py.

/**
 * @typedef {import("../stored/format.d.ts").Expression} Expression
 * @typedef {import("../stored/format.d.ts").Plan} Plan
 */

/** @type {Record<string, (a: number, b: number) => number>} */
const OPERATORS = { "+": (a, b) => a + b, "*": (a, b) => a * b, "//": (a, b) => Math.floor(a / b) };

export class Sizes {
  #dimensions;
  /** @type {Map<string, {size: number, owner: string}>} */
  #given = new Map();

  /** @param {Plan["dimensions"]} dimensions */
  constructor(dimensions) {
    this.#dimensions = dimensions;
  }

  /**
   * Gives each name of a declared shape its size, or throws a TypeError that names the dimension at fault.
   * @param {readonly (number | string)[]} declared
   * @param {readonly number[]} shape
   * @param {string} owner the input or the state that has it
   */
  take(declared, shape, owner) {
    const differs = (/** @type {number | string} */ size, /** @type {number} */ axis) =>
      typeof size === "number" && size !== shape[axis];
    if (shape.length !== declared.length || declared.some(differs)) {
      throw new TypeError(`${owner} must have the shape [${declared.join(", ")}], not [${shape.join(", ")}]`);
    }
    for (const [axis, name] of declared.entries()) {
      if (typeof name === "string") this.#set(name, Number(shape[axis]), owner);
    }
  }

  /**
   * @param {string} name
   * @param {boolean} value
   * @param {string} owner
   */
  takeFlag(name, value, owner) {
    this.#given.set(name, { size: Number(value), owner });
  }

  /**
   * A name that nothing has given a size has its least.
   * @param {Expression} expression
   * @returns {number}
   */
  evaluate = (expression) => {
    if (typeof expression === "number") return expression;
    if (typeof expression === "string") return this.#given.get(expression)?.size ?? this.#rangeOf(expression).low;
    const [operator, ...operands] = expression;
    return operands.map(this.evaluate).reduce(/** @type {(typeof OPERATORS)[string]} */ (OPERATORS[operator]));
  };

  /** @param {import("../stored/format.d.ts").Condition} condition */
  holds = ({ of, low = -Infinity, high = Infinity, excluded = [] }) => {
    const value = this.evaluate(of);
    return low <= value && value <= high && !excluded.includes(value);
  };

  /**
   * Returns the first choice whose conditions hold.
   * @template {{conditions: import("../stored/format.d.ts").Condition[]}} T
   * @param {T[]} choices
   */
  first(choices) {
    return choices.find(({ conditions }) => conditions.every(this.holds)) ?? this.refuse("no plan is for them");
  }

  /**
   * @param {string} reason
   * @returns {never}
   */
  refuse(reason) {
    const names = new Set([...this.#dimensions.map(({ name }) => name), ...this.#given.keys()]);
    const sizes = [...names].map((name) => `${name} = ${this.evaluate(name)}`);
    throw new TypeError(`the graph does not take ${sizes.join(", ")}: ${reason}`);
  }

  /**
   * @param {string} name
   * @param {number} size
   * @param {string} owner
   */
  #set(name, size, owner) {
    const [earlier, { low, high }] = [this.#given.get(name), this.#rangeOf(name)];
    if (earlier?.size === size) return;
    const subject = `dimension ${JSON.stringify(name)} is ${size} in ${owner}`;
    if (earlier) throw new TypeError(`${subject}, but ${earlier.size} in ${earlier.owner}`);
    if (size < low || size > high) throw new TypeError(`${subject}, but was exported for ${low}..${high}`);
    this.#given.set(name, { size, owner });
  }

  /** @param {string} name */
  #rangeOf(name) {
    return /** @type {Plan["dimensions"][0]} */ (this.#dimensions.find((each) => each.name === name));
  }
}
