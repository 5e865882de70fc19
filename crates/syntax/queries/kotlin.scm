(class_declaration (type_identifier) @name [(class_body) (enum_class_body)]? @body) @definition.class
(object_declaration (type_identifier) @name (class_body)? @body) @definition.class
(type_alias (type_identifier) @name) @definition.alias
(function_declaration (simple_identifier) @name (function_body)? @body) @definition.function
(secondary_constructor "constructor" @name) @definition.function
[(lambda_literal) (anonymous_function)] @definition.closure

(property_declaration (variable_declaration (simple_identifier) @name)) @definition.variable
(variable_declaration (simple_identifier) @name @definition.variable)
(enum_entry (simple_identifier) @name) @definition.variable
(class_parameter (simple_identifier) @name @typed . [(user_type) (nullable_type)] @type) @definition.variable
(parameter (simple_identifier) @name @definition.parameter)
(type_parameter (type_identifier) @name @definition.parameter)

(parameter (simple_identifier) @typed [(user_type) (nullable_type)] @type)
(variable_declaration (simple_identifier) @typed [(user_type) (nullable_type)] @type)
(property_declaration (variable_declaration (simple_identifier) @typed) . (_) @value)
(for_statement (variable_declaration (simple_identifier) @typed) . (_) @value)
(function_declaration (simple_identifier) @typed (function_value_parameters) . [(user_type) (nullable_type)] @type)
(delegation_specifier (_) @supertype)

[(simple_identifier) (type_identifier) (interpolated_identifier)] @reference
(this_expression) @self
(super_expression) @super
(navigation_expression . (_) @receiver (navigation_suffix (simple_identifier) @name)) @member
(user_type (type_identifier) @receiver . (type_identifier) @name) @member
(call_expression . (_) @callee) @call
(constructor_invocation . (_) @callee) @call
(user_type . (type_identifier) @inner) @same
(postfix_expression . (_) @inner) @same
(parenthesized_expression (_) @inner) @same
(value_argument (simple_identifier) @ignore . "=")

(package_header (identifier) @package) @import
(import_header) @import @import.tree
