// What the batch page shows of a rate, which has estimates but neither assays nor a forecast.

const QUALITIES = ["good", "uncertain", "bad"];

/** Whether the name is that of a rate in a batch's trend. */
export const isRate = (trend, name) => Boolean(trend?.estimates[name]?.is_rate);

/** A rate's last value in the trend, in the form of a live estimate. Null for an analyte, or without a value. */
export function lastRate(trend, name) {
  const last = isRate(trend, name) ? trend.estimates[name].value.findLastIndex((value) => value != null) : -1;
  if (last < 0) return null;
  const { unit, value, lower, upper, quality } = trend.estimates[name];
  return {
    time_h: trend.time_h[last],
    unit,
    value: value[last],
    lower: lower[last],
    upper: upper[last],
    quality: QUALITIES[quality[last]],
    reason: quality[last] ? "The exported estimates give the reason." : "",
  };
}
