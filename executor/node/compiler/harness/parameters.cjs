// Reads a function's parameters: their names, types, defaults and descriptions.
"use strict";

/** @import * as TS from "typescript" */
/** @import { Project } from "./project.cjs" */
/** @import { Member, Schema } from "./schemas.cjs" */
/** @import { Callable } from "./signature.cjs" */
const { ts } = require("./typescript.cjs");
const { memberDescription, tagComment } = require("./comments.cjs");
const { documentedDefault, literal } = require("./defaults.cjs");
const { annotated, array, object } = require("./schemas.cjs");
const { choicesOf, isCallable, mayBeAbsent, standardName, Writer } = require("./types.cjs");
const { missingImport } = require("./unresolved.cjs");

const PRIMITIVE = ts.TypeFlags.StringLike | ts.TypeFlags.NumberLike | ts.TypeFlags.BooleanLike | ts.TypeFlags.BigInt;

/**
 * The tags of the comments on a function, and on what holds it.
 * @param {TS.SignatureDeclaration} declaration
 */
function tagsOf(declaration) {
  const isWrapped = ts.isCallExpression(declaration.parent);
  const holder = ts.findAncestor(declaration, (node) => ts.isStatement(node) || ts.isPropertyAssignment(node));
  const tags = ts.getJSDocTags(declaration);
  return isWrapped && holder && !tags.length ? ts.getJSDocTags(holder) : tags;
}

class Parameters {
  /**
   * @param {Callable} callable
   * @param {Project} project
   */
  constructor({ declaration, signature }, project) {
    const tags = tagsOf(declaration);
    this.project = project;
    this.isJS = declaration.getSourceFile().fileName.endsWith("js");
    const isTyped = !this.isJS || signature || tags.some((tag) => /^(param|arg|returns?|type)/.test(tag.tagName.text));
    const hasInlineTypes = declaration.parameters.some((node) => ts.getJSDocType(node));
    this.checker = isTyped || hasInlineTypes ? project.checker : undefined;
    this.writer = this.checker && new Writer(this.checker, "input");
    this.signature = signature ?? this.checker?.getSignatureFromDeclaration(declaration);
    this.tags = tags.filter(ts.isJSDocParameterTag);
    this.nodes = declaration.parameters.filter(({ name }) => name.getText() !== "this");
    this.isContextual = !!signature || !!ts.getJSDocTypeTag(declaration) || !!this.#context(declaration);
  }

  /** @param {TS.SignatureDeclaration} declaration */
  #context(declaration) {
    const isExpression = ts.isArrowFunction(declaration) || ts.isFunctionExpression(declaration);
    return isExpression && !this.isJS && this.checker?.getContextualType(declaration)?.getCallSignatures().length;
  }

  /**
   * The type of a parameter, if one is written. In TypeScript a default such as 10 states one too.
   * @param {TS.ParameterDeclaration} node
   */
  typeOf(node) {
    const symbol = this.signature?.parameters[this.nodes.indexOf(node)];
    if (!symbol || !this.checker) return undefined;
    // The checker does not apply the comment on a wrapper's result to the function inside.
    const documented = this.isJS && !ts.getJSDocType(node) && this.#tagOf(node)?.typeExpression?.type;
    if (documented) return this.checker.getTypeFromTypeNode(documented);
    const type = this.checker.getTypeOfSymbol(symbol);
    const isWritten = node.type || (this.isJS && ts.getJSDocType(node)) || this.isContextual;
    const isImplied = choicesOf(type).some(({ flags }) => flags & PRIMITIVE) || /^(Date|URL)$/.test(standardName(type));
    return isWritten || (isImplied && !this.isJS) ? type : undefined;
  }

  /** @param {TS.ParameterDeclaration} node */
  #tagOf(node) {
    const own = this.tags.filter(({ name }) => ts.isIdentifier(name));
    if (!ts.isIdentifier(node.name)) return own[this.nodes.indexOf(node)];
    return own.find(({ name }) => name.getText() === node.name.getText());
  }

  /**
   * A pattern has no name but the one that JSDoc gives it.
   * @param {TS.ParameterDeclaration} node
   */
  nameOf(node) {
    if (ts.isIdentifier(node.name)) return node.name.text;
    const position = this.nodes.indexOf(node) + 1;
    const isOptions = ts.isObjectBindingPattern(node.name) && position === this.nodes.length;
    const name = this.#tagOf(node)?.name.getText() ?? (isOptions ? "options" : "");
    return name && !this.nodes.some((other) => other.name.getText() === name) ? name : `argument${position}`;
  }

  /**
   * @param {TS.ParameterDeclaration} node
   * @returns {Schema}
   */
  #schemaOf(node) {
    const type = this.typeOf(node);
    const schema = type && this.writer ? this.writer.schema(type) : {};
    if (node.dotDotDotToken) return schema.type === "array" ? schema : array(schema);
    if (ts.isArrayBindingPattern(node.name) && !type) return array({});
    const isPattern = ts.isObjectBindingPattern(node.name);
    const filled = isPattern ? this.#withPattern(schema, /** @type {TS.ObjectBindingPattern} */ (node.name)) : schema;
    return this.#withTags(filled, `${this.nameOf(node)}.`);
  }

  /**
   * Adds a pattern's defaults to a schema. If that names no members, the pattern's are taken.
   * @param {Schema} schema
   * @param {TS.ObjectBindingPattern} pattern
   * @returns {Schema}
   */
  #withPattern(schema, pattern) {
    if (schema.anyOf || schema.additionalProperties || (schema.type ?? "object") !== "object") return schema;
    const keyOf = (/** @type {TS.BindingElement} */ { propertyName, name }) =>
      /** @type {{ text?: string }} */ (propertyName ?? name).text;
    const elements = new Map(pattern.elements.filter((e) => !e.dotDotDotToken).map((e) => [keyOf(e), e]));
    const names = schema.properties ? Object.keys(schema.properties) : [...elements.keys()].flatMap((key) => key ?? []);
    const members = names.map((name) => {
      const element = elements.get(name);
      const value = element?.initializer && literal(element.initializer, this.checker);
      const known = schema.properties?.[name] ?? {};
      const description = element && !known.description ? memberDescription(element) : "";
      const required = !element?.initializer && (schema.required?.includes(name) ?? true);
      return { name, schema: annotated(known, description, value), required };
    });
    const isOpen = names.length < pattern.elements.length || !!schema.description;
    return object(members, schema.properties ? schema.additionalProperties : isOpen && {});
  }

  /**
   * Describes members by tags such as `param options.limit`, which the checker reads only in JavaScript.
   * @param {Schema} schema
   * @param {string} prefix
   */
  #withTags(schema, prefix) {
    const nested = this.tags.flatMap((tag) => {
      const type = tag.typeExpression?.type;
      return [tag, ...((type && ts.isJSDocTypeLiteral(type) && type.jsDocPropertyTags) || [])];
    });
    const names = Object.keys(schema.properties ?? {}).filter((name) => !schema.properties[name].description);
    for (const name of names) {
      const matches = [prefix + name, ...(this.nodes.length === 1 ? [name] : [])];
      const tag = nested.find((candidate) => matches.includes(candidate.name.getText()));
      if (tag) schema.properties[name] = annotated(schema.properties[name], tagComment(tag), undefined);
    }
    return schema;
  }

  /**
   * @param {TS.ParameterDeclaration} node
   * @returns {Member & { bare: Schema }} The bare schema lacks the parameter's own description and default.
   */
  member(node) {
    const [tag, type] = [this.#tagOf(node), this.typeOf(node)];
    const value = node.initializer ? literal(node.initializer, this.checker) : tag && documentedDefault(tag);
    const isOptional =
      node.initializer || node.questionToken || node.dotDotDotToken || tag?.isBracketed || (type && mayBeAbsent(type));
    const bare = this.#schemaOf(node);
    const schema = annotated(bare, (tag && tagComment(tag)) || memberDescription(node), value);
    return { name: this.nameOf(node), schema, bare, required: !isOptional };
  }

  /**
   * Where a parameter's type is written. One that has none may get it from the type of the whole function.
   * @param {TS.ParameterDeclaration} node
   * @returns {(TS.Node | undefined)[]}
   */
  #typeNodes(node) {
    const written = node.type ?? (this.isJS ? (ts.getJSDocType(node) ?? this.#tagOf(node)?.typeExpression) : undefined);
    if (written) return [written];
    const holder = node.parent.parent;
    const whole = this.isJS ? ts.getJSDocType(node.parent) : ts.isVariableDeclaration(holder) && holder.type;
    if (!whole || !this.checker) return [];
    const [signature] = this.checker.getTypeFromTypeNode(whole).getCallSignatures();
    const declared = signature?.parameters[this.nodes.indexOf(node)]?.valueDeclaration;
    const isAny = (this.typeOf(node)?.flags ?? ts.TypeFlags.Any) & ts.TypeFlags.Any;
    return [declared, isAny ? whole : undefined];
  }

  /**
   * Says why a parameter's type is not known, or returns "".
   * @param {TS.ParameterDeclaration} node
   */
  unresolved(node) {
    const roots = this.#typeNodes(node).filter((root) => root !== undefined);
    const missing = this.checker && missingImport(roots, this.project);
    const name = ts.isIdentifier(node.name) ? node.name.text : `parameter ${this.nodes.indexOf(node) + 1}`;
    return missing ? `the type of ${name} needs what ${missing}` : "";
  }

  /** @param {TS.ParameterDeclaration} node */
  takesFunction(node) {
    const type = this.typeOf(node);
    return !!type && isCallable(type);
  }
}

module.exports = { Parameters };
