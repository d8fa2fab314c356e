// Prices, which the API gives in minor units.

/** ISO 4217's exceptions to two decimals. `Intl` knows only how many are usually shown. */
const DECIMALS = Object.entries({
  0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
  3: "BHD IQD JOD KWD LYD OMR TND",
  4: "CLF UYW",
});

/** @type {(currency: string | null | undefined) => number} */
export const decimalsOf = (currency) =>
  Number(DECIMALS.find(([, codes]) => currency && codes.includes(currency))?.[0] ?? 2);

/**
 * @param {number | null | undefined} minorUnits
 * @param {string | undefined} currency
 * @param {string} locale
 * @returns {string} Empty where there is no price.
 */
export function formatMoney(minorUnits, currency, locale) {
  if (typeof minorUnits !== "number") return "";
  const decimals = decimalsOf(currency);
  const amount = minorUnits / 10 ** decimals;
  const shown = currency && Number.isInteger(amount) ? 0 : decimals;
  return amount.toLocaleString(locale, {
    ...(currency && { style: "currency", currency }),
    minimumFractionDigits: shown,
    maximumFractionDigits: shown,
  });
}
