(function_item name: (_) @name body: (_) @body) @definition.function
(function_signature_item name: (_) @name) @definition.function
(macro_definition name: (_) @name) @definition.function
(struct_item name: (_) @name body: (_)? @body) @definition.class
(enum_item name: (_) @name body: (_) @body) @definition.class
(union_item name: (_) @name body: (_) @body) @definition.class
(trait_item name: (_) @name body: (_) @body) @definition.class
(type_item name: (_) @name @typed type: (_) @type) @definition.alias
(mod_item name: (_) @name body: (_) @body) @definition.module
(impl_item type: [(type_identifier) @name (generic_type type: (type_identifier) @name) (reference_type type: (type_identifier) @name)] body: (_) @body) @definition.extension
(closure_expression) @definition.closure

(const_item name: (_) @name @typed type: (_) @type) @definition.variable
(static_item name: (_) @name @typed type: (_) @type) @definition.variable
(field_declaration name: (_) @name @typed type: (_) @type) @definition.variable
(enum_variant name: (_) @name) @definition.variable
(let_declaration pattern: (identifier) @name @definition.variable)
(for_expression pattern: (identifier) @name @definition.variable @typed value: (_) @value)
(tuple_pattern (identifier) @name @definition.variable)
(tuple_struct_pattern "(" (identifier) @name @definition.variable)
(shorthand_field_identifier) @name @definition.variable
(parameter pattern: (identifier) @name @definition.parameter @typed type: (_) @type)
(closure_parameters (identifier) @name @definition.parameter)
(type_parameter name: (_) @name @definition.parameter)

(let_declaration pattern: (identifier) @typed type: (_) @type)
(let_declaration pattern: [(identifier) @typed (tuple_struct_pattern "(" . (identifier) @typed)] value: (_) @value)
(let_condition pattern: (tuple_struct_pattern "(" . (identifier) @typed) value: (_) @value)
(function_item name: (_) @typed return_type: (_) @type)
(function_signature_item name: (_) @typed return_type: (_) @type)
(impl_item trait: (_) @supertype)
(trait_item bounds: (trait_bounds (_) @supertype))

[(identifier) (type_identifier) (crate) (super)] @reference
(self) @self
(field_expression value: (_) @receiver field: (field_identifier) @name) @member
(scoped_identifier path: (_) @receiver name: (_) @name) @member
(scoped_type_identifier path: (_) @receiver name: (_) @name) @member
(call_expression function: (_) @callee) @call
(struct_expression name: (_) @callee) @call
(macro_invocation macro: (_) @callee) @call
(generic_function function: (_) @inner) @same
(generic_type type: (_) @inner) @same
(try_expression (_) @inner) @same
(await_expression (_) @inner) @same
(reference_expression value: (_) @inner) @same
(parenthesized_expression (_) @inner) @same
(index_expression . (_) @inner) @same
(lifetime (identifier) @ignore)
(mod_item name: (_) @ignore !body)

; A macro's arguments are only tokens.
(token_tree [(identifier) (self)] @receiver . ["." "::"] . (identifier) @name @member)

(use_declaration argument: (_) @import.tree) @import
