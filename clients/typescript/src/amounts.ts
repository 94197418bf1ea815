import { LosslessNumber } from "lossless-json";

/** A number is sent as it prints, so `0.1` is exactly 0.1. A string holds a decimal, such as `"0.25"`. */
export type Amount = number | bigint | string;

/** The amount of each unit, such as `{ input_tokens: 900 }`. */
export type Amounts = Readonly<Record<string, Amount>>;

export type ExactAmounts = Record<string, LosslessNumber>;

const DECIMAL = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/** The amount as a JSON number with the same digits. `JSON.stringify` would quote a string, and send NaN as null. */
export function exact(name: string, amount: Amount): LosslessNumber {
  const digits = String(amount);
  if (!DECIMAL.test(digits)) {
    throw new TypeError(`${name} must be a decimal number, not ${JSON.stringify(digits)}`);
  }
  // Weir takes "5" of a whole unit, but not "5.0".
  return new LosslessNumber(digits.replace(/\.0+$/, ""));
}

export function exactAmounts(amounts: Amounts = {}): ExactAmounts {
  const entries = Object.entries(amounts).map(([unit, amount]) => {
    const number = exact(unit, amount);
    if (Number(amount) < 0) throw new RangeError(`${unit} must be 0 or more, not ${amount}`);
    return [unit, number];
  });
  return Object.fromEntries(entries);
}
