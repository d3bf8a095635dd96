module.exports = { first: 1, inline() { return "inline"; } };
