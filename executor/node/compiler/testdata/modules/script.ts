sloppy = 7;
module.exports = sloppy as number;
