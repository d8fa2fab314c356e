// Clock times in a time zone. A zone is an IANA name, or a fixed offset such as "UTC+08:00".

const DAY_MS = 86_400_000;

export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/**
 * @param {number} ms
 * @param {string} zone
 * @returns {string} Such as "+08:00".
 */
function offsetAt(ms, zone) {
  const name = zone.startsWith("UTC")
    ? zone
    : new Date(ms).toLocaleString("en", { timeZone: zone, timeZoneName: "longOffset" });
  return /[+-]\d\d:\d\d/.exec(name)?.[0] ?? "+00:00";
}

/**
 * A stored time has only an offset. The operator's zone is taken where it agrees with that.
 * @param {string | undefined} time
 * @returns {string}
 */
export function zoneOf(time) {
  if (!time) return OWN_ZONE;
  const offset = /[+-]\d\d:\d\d$/.exec(time)?.[0] ?? "+00:00";
  if (offset === offsetAt(Date.parse(time), OWN_ZONE)) return OWN_ZONE;
  return offset === "+00:00" ? "UTC" : `UTC${offset}`;
}

/**
 * @param {string} time
 * @param {string} zone
 * @returns {string} As a `datetime-local` input holds it.
 */
export function toClockTime(time, zone) {
  const ms = Date.parse(time);
  const ahead = -Date.parse(`1970-01-01T00:00${offsetAt(ms, zone)}`);
  return new Date(ms + ahead).toISOString().replace(/(:00)?\.000Z$|Z$/, "");
}

/**
 * @param {string} clockTime
 * @param {string} zone
 * @returns {string} RFC 3339.
 * @throws {RangeError} If a change of the clocks skips or repeats it.
 */
export function fromClockTime(clockTime, zone) {
  const near = Date.parse(`${clockTime}Z`);
  const offsets = [...new Set([near - DAY_MS, near + DAY_MS].map((ms) => offsetAt(ms, zone)))];
  const fitting = offsets.filter((each) => offsetAt(Date.parse(clockTime + each), zone) === each);
  if (fitting.length !== 1) {
    const fault = fitting.length === 0 ? "skip" : "repeat";
    throw new RangeError(`The clocks in ${zone} ${fault} this time. Choose another, or use UTC.`);
  }
  return `${clockTime.length === 16 ? `${clockTime}:00` : clockTime}${fitting[0]}`;
}
