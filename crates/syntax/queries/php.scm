(function_definition name: (_) @name body: (_) @body) @definition.function
(method_declaration name: (_) @name body: (_)? @body) @definition.function
(class_declaration name: (_) @name body: (_) @body) @definition.class
(interface_declaration name: (_) @name body: (_) @body) @definition.class
(trait_declaration name: (_) @name body: (_) @body) @definition.class
(enum_declaration name: (_) @name body: (_) @body) @definition.class
[(anonymous_function) (arrow_function)] @definition.closure

(const_declaration (const_element . (name) @name)) @definition.variable
(enum_case name: (_) @name) @definition.variable
(property_declaration type: (_)? @type (property_element name: (variable_name (name) @name @typed))) @definition.variable
(property_promotion_parameter type: (_)? @type name: (variable_name (name) @name @typed)) @definition.field
(assignment_expression left: (member_access_expression object: (variable_name) @_this name: (name) @name @typed) right: (_) @value (#eq? @_this "$this")) @definition.field
(assignment_expression left: (variable_name (name) @name @typed @definition.variable) right: (_) @value)
(foreach_statement . (_) @value . (variable_name (name) @name @typed @definition.variable))
(simple_parameter type: (_)? @type name: (variable_name (name) @name @typed @definition.parameter))
(property_promotion_parameter name: (variable_name (name) @name @definition.parameter))
(function_definition name: (_) @typed return_type: (_) @type)
(method_declaration name: (_) @typed return_type: (_) @type)

(base_clause (_) @supertype)
(class_interface_clause (_) @supertype)
(use_declaration [(name) (qualified_name)] @supertype)

(name) @reference
((relative_scope) @super (#eq? @super "parent"))
((relative_scope) @self (#not-eq? @self "parent"))
(member_access_expression object: (_) @receiver name: (name) @name) @member
(nullsafe_member_access_expression object: (_) @receiver name: (name) @name) @member
(member_call_expression object: (_) @receiver name: (name) @name @callee) @member @call
(nullsafe_member_call_expression object: (_) @receiver name: (name) @name @callee) @member @call
(scoped_call_expression scope: (_) @receiver name: (name) @name @callee) @member @call
(class_constant_access_expression . (_) @receiver (name) @name .) @member
(function_call_expression function: (_) @callee) @call
(object_creation_expression [(name) (qualified_name)] @callee) @call
(variable_name (name) @inner) @same
(qualified_name (name) @inner) @same
(parenthesized_expression (_) @inner) @same
(namespace_name (name) @ignore)
(argument name: (_) @ignore)

(namespace_definition name: (_) @package)
(namespace_use_declaration) @import @import.tree
