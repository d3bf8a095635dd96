// Writes the checker's types as schemas. What it does not recognise accepts any JSON, and its schema says so.
"use strict";

/** @import * as TS from "typescript" */
/** @import { Member, Schema } from "./schemas.cjs" */
const { ts } = require("./typescript.cjs");
const { memberDescription } = require("./comments.cjs");
const { documentedDefault } = require("./defaults.cjs");
const { isStandard } = require("./program.cjs");
const { annotated, anyOf, array, converted, dictionary, hasConversions, object } = require("./schemas.cjs");
const { FILE, STORED_FILE } = require("./schemas.cjs");

const { TypeFlags } = ts;
// Each use of a type repeats its schema, so types that all refer to each other would pass any limit of size.
const MAX_EXPANSIONS = 400;
const MAX_DEPTH = 24;
const FILES = ["Uint8Array", "ArrayBuffer", "Buffer", "Blob", "File"];
const LISTS = ["Iterable", "ArrayLike"];
const ABSENT = TypeFlags.Undefined | TypeFlags.Void;

/** @param {TS.Type} type */
const choicesOf = (type) => (type.isUnion() ? type.types : [type]);

/** @param {TS.Type} type */
const mayBeAbsent = (type) => choicesOf(type).some(({ flags }) => flags & ABSENT);

/** @param {TS.Type} type */
function isCallable(type) {
  const present = choicesOf(type).filter(({ flags }) => !(flags & (ABSENT | TypeFlags.Null)));
  /** @param {TS.Type} choice */
  const calls = (choice) =>
    choice.getCallSignatures().length || choice.getConstructSignatures().length || standardName(choice) === "Function";
  return present.length > 0 && present.every(calls);
}

/**
 * The name of a class or an interface of JavaScript or Node.js.
 * @param {TS.Type} type
 */
function standardName({ symbol }) {
  const isNamed = symbol && symbol.flags & (ts.SymbolFlags.Interface | ts.SymbolFlags.Class);
  return isNamed && symbol.declarations?.some(isStandard) ? symbol.name : "";
}

/** The state of writing one schema, for an input or for an output. */
class Writer {
  /** @type {TS.Type[]} */
  #open = [];
  /** @type {Set<TS.Type>} */
  #recursive = new Set();
  #expansions = 0;
  /** Why no input can be made for the type. */
  problem = "";

  /**
   * @param {TS.TypeChecker} checker
   * @param {"input" | "output"} side
   */
  constructor(checker, side) {
    this.checker = checker;
    this.output = side === "output";
  }

  /**
   * @param {TS.Type} type
   * @returns {Schema}
   */
  schema(type) {
    const { flags } = type;
    if (flags & TypeFlags.Any) return type.aliasSymbol ? this.#opaque(type) : {};
    if (flags & (TypeFlags.Unknown | TypeFlags.Never | TypeFlags.Void)) return {};
    if (flags & (TypeFlags.Null | TypeFlags.Undefined)) return { type: "null" };
    if (type.isStringLiteral() || type.isNumberLiteral()) return { enum: [type.value] };
    if (flags & TypeFlags.BooleanLiteral) return { enum: [this.checker.typeToString(type) === "true"] };
    if (flags & TypeFlags.Boolean) return { type: "boolean" };
    if (type.isUnion()) return this.#union(type);
    if (flags & TypeFlags.StringLike) return { type: "string" };
    if (flags & TypeFlags.NumberLike) return { type: "number" };
    if (flags & TypeFlags.BigIntLike) return converted("bigint", { type: "integer" });
    if (flags & TypeFlags.NonPrimitive) return this.output ? {} : { type: "object" };
    if (flags & TypeFlags.Instantiable) {
      const bound = this.checker.getBaseConstraintOfType(type);
      return bound && bound !== type ? this.#expand(type, () => this.schema(bound)) : {};
    }
    if (type.isIntersection()) {
      // Such as `string & { brand: "ID" }`.
      const base = type.types.find((part) => !(part.flags & TypeFlags.Object) || standardName(part));
      if (base && !(base.flags & (TypeFlags.Instantiable | TypeFlags.NonPrimitive))) return this.schema(base);
    } else if (!(flags & TypeFlags.Object)) return this.#opaque(type);
    return this.#expand(type, () => this.#structure(type));
  }

  /** @param {TS.Type} type */
  #opaque(type) {
    const name = this.checker.typeToString(type).slice(0, 200).toWellFormed();
    return this.output ? {} : { description: `The tool gets this as plain JSON, not checked or converted to ${name}.` };
  }

  /**
   * Cuts recursion off, since the validator refuses a schema that refers to itself.
   * @param {TS.Type} type
   * @param {() => Schema} write
   */
  #expand(type, write) {
    if (this.#open.includes(type)) {
      this.#recursive.add(type);
      return {};
    }
    if (this.#open.length === MAX_DEPTH || this.#expansions === MAX_EXPANSIONS) return this.#opaque(type);
    this.#expansions++;
    this.#open.push(type);
    const schema = write();
    this.#open.pop();
    if (this.#recursive.has(type) && hasConversions(schema)) {
      this.problem ||=
        `${this.checker.typeToString(type)} contains itself and a value that JSON lacks, such as a Date; ` +
        "take that value as a string or a number";
    }
    return schema;
  }

  /** @param {TS.UnionType} type */
  #union(type) {
    // In a result, undefined becomes null. An input cannot hold it, or a function.
    const given = type.types.filter((choice) => this.output || !(choice.flags & ABSENT || isCallable(choice)));
    const write = () => anyOf(given.map((choice) => this.schema(choice)));
    if (!given.length) return this.#opaque(type);
    const mayRecur = type.aliasSymbol && given.some(({ flags }) => flags & TypeFlags.Object);
    return mayRecur ? this.#expand(type, write) : write();
  }

  /**
   * @param {TS.Type} type
   * @returns {Schema}
   */
  #structure(type) {
    const reference = /** @type {TS.TypeReference} */ (type);
    if (this.checker.isTupleType(type)) return this.#tuple(/** @type {TS.TupleTypeReference} */ (type));
    if (this.checker.isArrayType(type)) return array(this.schema(this.checker.getTypeArguments(reference)[0]));
    const name = standardName(type);
    if (name) return this.#standard(name, reference) ?? this.#opaque(type);
    const item = this.checker.isArrayLikeType(type) && type.getNumberIndexType();
    if (item) return array(this.schema(item));
    return isCallable(type) ? this.#opaque(type) : this.#record(type);
  }

  /**
   * @param {string} name
   * @param {TS.TypeReference} type
   * @returns {Schema | undefined}
   */
  #standard(name, type) {
    if (FILES.includes(name)) return this.output ? STORED_FILE : converted(name, FILE);
    if (name === "Date") return converted(name, { type: "string", format: "date-time" });
    if (name === "URL") return converted(name, { type: "string", format: "uri" });
    if (["String", "Number", "Boolean"].includes(name)) return { type: name.toLowerCase() };
    if (name === "Object") return this.output ? {} : { type: "object" };
    const [first, second] = type.objectFlags & ts.ObjectFlags.Reference ? this.checker.getTypeArguments(type) : [];
    if (name === "Set" || name === "ReadonlySet") return converted("Set", array(this.schema(first)));
    if (LISTS.includes(name) && !this.output) return array(this.schema(first));
    if (name !== "Map" && name !== "ReadonlyMap") return undefined;
    if (choicesOf(first).every(({ flags }) => flags & (TypeFlags.StringLike | (this.output ? 0 : TypeFlags.Any)))) {
      return converted("Map", dictionary(this.schema(second)));
    }
    const pair = { type: "array", prefixItems: [this.schema(first), this.schema(second)], minItems: 2, maxItems: 2 };
    return this.output ? {} : converted("Map", array(pair));
  }

  /** @param {TS.TupleTypeReference} type */
  #tuple(type) {
    const { fixedLength, minLength, elementFlags } = type.target;
    const items = this.checker
      .getTypeArguments(type)
      .slice(0, elementFlags.length)
      .map((item) => this.schema(item));
    const rest = items.slice(fixedLength);
    return {
      ...(rest.length ? array(anyOf(rest)) : { type: "array", maxItems: fixedLength }),
      ...(fixedLength && { prefixItems: items.slice(0, fixedLength) }),
      minItems: minLength,
    };
  }

  /** @param {TS.Type} type */
  #record(type) {
    const { checker } = this;
    const properties = checker.getPropertiesOfType(type).filter(({ escapedName }) => !/^__[@#]/.test(`${escapedName}`));
    const isMethod = (/** @type {TS.Symbol} */ symbol) => isCallable(checker.getTypeOfSymbol(symbol));
    const hasMethods = properties.some((symbol) => isMethod(symbol) && !(symbol.flags & ts.SymbolFlags.Optional));
    // JSON cannot give an object its methods, and in a result an object that has them may write itself.
    if (hasMethods || (this.output && type.symbol?.flags & ts.SymbolFlags.Class)) return this.#opaque(type);

    const members = properties.filter((symbol) => !isMethod(symbol)).map((symbol) => this.#member(symbol));
    const indexes = checker.getIndexInfosOfType(type).map((index) => this.schema(index.type));
    const others = indexes.length ? anyOf(indexes) : undefined;
    // An output may have more than its type says, and `{}` is the type of nearly any value.
    if (this.output) return members.length ? object(members) : others ? dictionary(others) : {};
    if (!members.length) return dictionary(others ?? {});
    return object(members, others ?? (this.#hasUnknownBase(type) ? {} : false));
  }

  /**
   * Whether an interface extends a type whose declaration is missing.
   * @param {TS.Type} type
   */
  #hasUnknownBase(type) {
    const interfaces = type.symbol?.declarations?.filter(ts.isInterfaceDeclaration) ?? [];
    const bases = interfaces.flatMap((node) => node.heritageClauses ?? []).flatMap((clause) => clause.types);
    return bases.some((base) => this.checker.getTypeAtLocation(base).flags & TypeFlags.Any);
  }

  /**
   * @param {TS.Symbol} symbol
   * @returns {Member}
   */
  #member(symbol) {
    const type = this.checker.getTypeOfSymbol(symbol);
    const node = symbol.declarations?.find((declaration) => !isStandard(declaration));
    const isOptional = symbol.flags & ts.SymbolFlags.Optional || mayBeAbsent(type);
    const mayBeAnything = this.output && type.flags & (TypeFlags.Any | TypeFlags.Unknown | TypeFlags.Instantiable);
    const value = node && !this.output ? documentedDefault(node) : undefined;
    const schema = annotated(this.schema(type), node ? memberDescription(node) : "", value);
    return { name: symbol.name, schema, required: !isOptional && !mayBeAnything };
  }
}

module.exports = { choicesOf, isCallable, mayBeAbsent, standardName, Writer };
