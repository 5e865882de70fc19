; What JavaScript and TypeScript share.

(function_declaration name: (_) @name body: (_) @body) @definition.function
(generator_function_declaration name: (_) @name body: (_) @body) @definition.function
(method_definition name: (_) @name body: (_) @body) @definition.function
(class_declaration name: (_) @name body: (_) @body) @definition.class
(variable_declarator name: (identifier) @name value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)] @merged) @definition.function
(pair key: (property_identifier) @name value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)] @merged) @definition.function
(assignment_expression left: (member_expression property: (_) @name) right: [(arrow_function) (function_expression)] @merged) @definition.function
(export_statement "default" @name value: [(arrow_function) (function_expression)] @merged) @definition.function
[(arrow_function) (function_expression)] @definition.closure

(variable_declarator name: (identifier) @name) @definition.variable
(assignment_expression left: (member_expression object: (this) property: (_) @name @typed) right: (_) @value) @definition.field
(shorthand_property_identifier_pattern) @name @definition.variable
(pair_pattern value: (identifier) @name @definition.variable)
(array_pattern (identifier) @name @definition.variable)
(rest_pattern (identifier) @name @definition.variable)
(for_in_statement left: (identifier) @name @definition.variable @typed right: (_) @value)
(arrow_function parameter: (identifier) @name @definition.parameter)
(catch_clause parameter: (identifier) @name @definition.parameter)
(variable_declarator name: (identifier) @typed value: (_) @value)

[(identifier) (shorthand_property_identifier)] @reference
(this) @self
(super) @super
(member_expression object: (_) @receiver property: (_) @name) @member
(call_expression function: (_) @callee) @call
(new_expression constructor: (_) @callee) @call
(await_expression (_) @inner) @same
(parenthesized_expression (_) @inner) @same
(subscript_expression object: (_) @inner) @same

(import_statement) @import
(import_statement (import_clause (identifier) @import.default) source: (_) @import.module)
(import_statement (import_clause (namespace_import (identifier) @import.alias)) source: (_) @import.module)
(import_statement (import_clause (named_imports (import_specifier name: (_) @import.name alias: (_)? @import.alias))) source: (_) @import.module)
(export_statement (export_clause (export_specifier name: (_) @import.name alias: (_)? @import.alias)) source: (_) @import.module) @import
(export_statement (export_clause (export_specifier name: (_) @import.name alias: (_) @import.alias)) !source)
(export_statement "*" @import.all source: (_) @import.module)
(export_statement (namespace_export (identifier) @import.alias) source: (_) @import.module) @import
(export_statement "default" [(identifier) @export.default (function_declaration name: (_) @export.default) (class_declaration name: (_) @export.default)])
(variable_declarator
  name: [(identifier) @import.alias (object_pattern [(shorthand_property_identifier_pattern) @import.name (pair_pattern key: (_) @import.name value: (identifier) @import.alias)])]
  value: (call_expression function: (identifier) @_require arguments: (arguments (string) @import.module))
  (#eq? @_require "require")) @import
(assignment_expression left: (member_expression) @_exports right: (identifier) @export.default (#eq? @_exports "module.exports"))
