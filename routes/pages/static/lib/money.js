// Amounts arrive as decimal strings of microcredits, and are never made floats. A credit is a cent.

const CREDIT_DIGITS = 6;
const DOLLAR_DIGITS = 8;

function decimal(amountUc, digits, leastDecimals) {
  const amount = BigInt(amountUc);
  const text = (amount < 0n ? -amount : amount).toString().padStart(digits + 1, "0");
  const fraction = text.slice(-digits).replace(/0+$/, "").padEnd(leastDecimals, "0");
  const whole = BigInt(text.slice(0, -digits)).toLocaleString("en-US");
  return { sign: amount < 0n ? "−" : "", digits: fraction ? `${whole}.${fraction}` : whole };
}

/** "1,250.5" */
export function creditAmount(amountUc) {
  const { sign, digits } = decimal(amountUc, CREDIT_DIGITS, 0);
  return sign + digits;
}

/** "1,250.5 credits" */
export function credits(amountUc) {
  const amount = creditAmount(amountUc);
  return `${amount} ${amount === "1" ? "credit" : "credits"}`;
}

/** "$12.505" */
export function dollars(amountUc) {
  const { sign, digits } = decimal(amountUc, DOLLAR_DIGITS, 2);
  return `${sign}$${digits}`;
}

/** The microcredits in a number of credits as a person types it. */
export function parseCredits(typed) {
  const match = /^(\d+|\d{1,3}(?:,\d{3})+|(?=\.))(?:\.(\d{1,6}))?$/.exec(typed.normalize("NFKC").trim());
  if (!match) throw new Error("Credits are a number like 25 or 0.5, with at most six decimals.");
  return BigInt(match[1].replaceAll(",", "") + (match[2] ?? "").padEnd(CREDIT_DIGITS, "0")).toString();
}

/** A run's or task's cost, which is decimal amounts by currency. */
export function costs(byCurrency) {
  const spelled = Object.entries(byCurrency).map(([currency, amount]) => {
    if (currency === "credits") return `${credits(parseCredits(amount))} (${dollars(parseCredits(amount))})`;
    return currency.toUpperCase() === "USD" ? dollars(BigInt(parseCredits(amount)) * 100n) : `${amount} ${currency}`;
  });
  return spelled.join(" + ");
}
