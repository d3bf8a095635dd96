module.exports = () => require("./lib").twice(require("./data").size);
