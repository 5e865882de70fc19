(function_declaration name: (_) @name body: (_)? @body) @definition.function
(method_declaration
  receiver: (parameter_list (parameter_declaration type: [(type_identifier) @owner (generic_type type: (_) @owner) (pointer_type [(type_identifier) @owner (generic_type type: (_) @owner)])]))
  name: (_) @name body: (_)? @body) @definition.function
(method_elem name: (_) @name) @definition.function
(type_spec name: (_) @name type: (_) @body) @definition.class
(type_alias name: (_) @name @typed type: (_) @type) @definition.alias
[(func_literal) (function_type)] @definition.closure

(field_declaration name: (_) @name @typed type: (_) @type) @definition.variable
(const_spec (identifier) @name) @definition.variable
(var_spec (identifier) @name) @definition.variable
(short_var_declaration left: (expression_list (identifier) @name @definition.variable))
(range_clause left: (expression_list (identifier) @name @definition.variable @typed) right: (_) @value)
(parameter_declaration (identifier) @name @definition.parameter @typed type: (_) @type)
(variadic_parameter_declaration name: (_) @name @definition.parameter @typed type: (_) @type)

(var_spec (identifier) @typed type: (_) @type)
(var_spec . (identifier) @typed value: (expression_list . (_) @value))
(short_var_declaration left: (expression_list . (identifier) @typed) right: (expression_list . (_) @value))
(function_declaration name: (_) @typed result: (_) @type)
(method_declaration name: (_) @typed result: (_) @type)
(method_elem name: (_) @typed result: (_) @type)

; Embedding is Go's inheritance.
(field_declaration !name type: (_) @supertype)
(interface_type (type_elem (_) @supertype))

[(identifier) (type_identifier) (package_identifier)] @reference
(selector_expression operand: (_) @receiver field: (_) @name) @member
(qualified_type package: (_) @receiver name: (_) @name) @member
(call_expression function: (_) @callee) @call
(composite_literal type: (_) @callee) @call
(unary_expression operand: (_) @inner) @same
(parenthesized_expression (_) @inner) @same
(index_expression operand: (_) @inner) @same
(generic_type type: (_) @inner) @same
(type_assertion_expression type: (_) @inner) @same
(pointer_type (_) @inner) @same
(keyed_element key: (literal_element (identifier) @ignore))

[(import_declaration) (package_clause)] @import
(import_spec !name path: (_) @import.path)
(import_spec name: (package_identifier) @import.alias path: (_) @import.module)
(import_spec name: (dot) @import.all path: (_) @import.module)
