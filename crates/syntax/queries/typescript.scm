(function_signature name: (_) @name) @definition.function
(method_signature name: (_) @name) @definition.function
(abstract_method_signature name: (_) @name) @definition.function
(public_field_definition name: (_) @name value: (arrow_function body: (_) @body) @merged) @definition.function
(abstract_class_declaration name: (_) @name body: (_) @body) @definition.class
(interface_declaration name: (_) @name body: (_) @body) @definition.class
(enum_declaration name: (_) @name body: (_) @body) @definition.class
(type_alias_declaration name: (_) @name @typed value: (_) @type) @definition.alias
(internal_module name: (identifier) @name body: (_) @body) @definition.module
(function_type) @definition.closure

(public_field_definition name: (_) @name) @definition.variable
(property_signature name: (_) @name @typed type: (_) @type) @definition.variable
(enum_body [(property_identifier) @name @definition.variable (enum_assignment name: (_) @name) @definition.variable])
(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @name) @definition.field
(required_parameter pattern: (identifier) @name @definition.parameter @typed type: (_)? @type)
(optional_parameter pattern: (identifier) @name @definition.parameter @typed type: (_)? @type)
(type_parameter name: (_) @name @definition.parameter)

(variable_declarator name: (identifier) @typed type: (_) @type)
(variable_declarator name: (identifier) @typed value: (arrow_function return_type: (_) @type))
(public_field_definition name: (_) @typed type: (_) @type)
(public_field_definition name: (_) @typed value: (_) @value)
(function_declaration name: (_) @typed return_type: (_) @type)
(method_definition name: (_) @typed return_type: (_) @type)
(method_signature name: (_) @typed return_type: (_) @type)

(extends_clause value: (_) @supertype)
(implements_clause (_) @supertype)
(extends_type_clause type: (_) @supertype)

(type_identifier) @reference
(nested_type_identifier module: (_) @receiver name: (_) @name) @member
(generic_type name: (_) @inner) @same
(non_null_expression (_) @inner) @same
(as_expression (_) @inner .) @same
