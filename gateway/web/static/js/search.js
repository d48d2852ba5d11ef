// The selection of stations by the search box.

import { groupByRoad } from "./levels.js";

const KILOMETRE_PATTERN = /(?<![a-z])(?:k(\d+)\+(\d{1,3})|km?\s*(\d+(?:[.,]\d+)?))(?![a-z\d])/;

/** Remove case, diacritics and full-width forms, so that "klaipeda" matches "Klaipėda". */
export const normaliseSearchText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

const splitTerms = (text) => text.split(/\s+/).filter(Boolean);

/** Return the normalised `terms` of a search, and the `kilometre` of one such as "G1 km 12" or "G1 K12+300", or null. */
export function parseSearch(text) {
  const normalised = normaliseSearchText(text);
  const match = normalised.match(KILOMETRE_PATTERN);
  if (!match) return { terms: splitTerms(normalised), kilometre: null };
  const kilometre = match[3] ? Number(match[3].replace(",", ".")) : Number(match[1]) + match[2] / 1000;
  return { terms: splitTerms(normalised.replace(match[0], " ")), kilometre };
}

function matchTerms(stations, terms) {
  return stations.filter((station) => {
    const text = normaliseSearchText(`${station.id} ${station.name} ${station.road}`);
    return terms.every((term) => text.includes(term));
  });
}

/** Return the stations that match `text`. A kilometre also selects, on each matching road, the stations on either side of it. */
export function searchStations(stations, text) {
  if (!text.trim()) return stations;
  const { terms, kilometre } = parseSearch(text);
  if (kilometre === null) return matchTerms(stations, terms);
  const selection = new Set(matchTerms(stations, [normaliseSearchText(text).trim()])); // a name may contain a kilometre
  for (const roadStations of groupByRoad(matchTerms(stations, terms).filter((station) => station.kilometre != null)).values()) {
    const before = roadStations.findLast((station) => station.kilometre <= kilometre);
    const after = roadStations.find((station) => station.kilometre >= kilometre);
    for (const station of roadStations) if ([before?.kilometre, after?.kilometre].includes(station.kilometre)) selection.add(station);
  }
  return stations.filter((station) => selection.has(station));
}
